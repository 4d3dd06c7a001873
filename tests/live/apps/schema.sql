create table notes (id serial primary key, org int not null, title text not null default '');
create function announce() returns trigger language plpgsql as
$$ begin perform pg_notify('notes', json_build_object('id', new.id)::text); return new; end $$;
create trigger announce after insert on notes for each row execute function announce();

create type "Mo]: od" as enum ('calm');
create domain required as int not null;
create table "Odd: one" (
    "k ""ey" int primary key, words text, big text, at timestamptz, sum numeric, ok boolean,
    doc jsonb, tags text[], raw bytea, bits bit(3), who uuid, mood "Mo]: od", ratio float8,
    span interval, padded char(4), must required default 1,
    twice int generated always as ("k ""ey" * 2) stored
);
alter table "Odd: one" alter big set storage external;
create table alike (a int, b text);
alter table alike replica identity full;
create table keyless (a int);
create unlogged table fleeting (id int primary key);
create table parts (id int primary key) partition by range (id);
create table low partition of parts for values from (0) to (10);
create table high partition of parts for values from (10) to (20);
