-- Everything that makes a reset hard, with seeded rows throughout.
create extension citext;
create extension hstore;
create extension ltree;
create schema "Odd Schema";

create type mood as enum ('low', 'so so', 'high');
create type pair as (a integer, b text);
create domain positive as integer check (value > 0);

create table parents (id serial primary key, name citext unique, score positive default 1);
create table children (
    id bigint generated always as identity primary key,
    parent_id integer references parents on delete cascade on update cascade,
    amount numeric,
    doubled numeric generated always as (amount * 2) stored
);
create table no_key (n integer, body json);
create table no_columns ();
create table paths (path ltree primary key, note text);
create table "Odd Schema"."we""ird; %s {x}" ("select" serial primary key, "a b" text, gone int, x int);
alter table "Odd Schema"."we""ird; %s {x}" drop column gone;

create table every_type (
    id serial primary key, f4 real, f8 double precision, n numeric, m money, t text, c char(4),
    b bytea, d date, ts timestamp, tz timestamptz, tm time, ttz timetz, iv interval, j json,
    jb jsonb, u uuid, ip inet, bits bit varying, pt point, poly polygon, ints integer[],
    texts text[], r tstzrange, mr int4multirange, v tsvector, e mood, p pair, ps pair[], h hstore,
    rc regclass, x xml
);

create table events (id serial, day integer, note text, primary key (id, day)) partition by range (day);
create table events_early partition of events for values from (0) to (10);
create table events_late (note text, day integer not null, id integer not null);
alter table events attach partition events_late for values from (10) to (100);

create table animals (id serial primary key, name text);
create table dogs (breed text) inherits (animals);

create unlogged table scratch (id serial primary key, note text);
create table ranks (id integer primary key, rank integer unique deferrable initially deferred);
create table slots (during int4range, exclude using gist (during with &&));
create table tree (id serial primary key, up integer not null references tree);

-- Its index needs the search path. Its triggers and rule would all fire in replica mode.
create function inner_fold(text) returns text language sql immutable as 'select lower($1)';
create function fold(text) returns text language plpgsql immutable set search_path from current
    as 'begin return inner_fold($1); end';
create function short(text) returns boolean language plpgsql immutable
    as 'begin return length(inner_fold($1)) < 50; end';
create table audited (id serial primary key, note text check (short(note)));
create index on audited (fold(note));
create table audit (id serial primary key, what text);
create function write_audit() returns trigger language plpgsql
    as 'begin insert into public.audit (what) values (tg_name || tg_op); return null; end';
create trigger usual after insert or update or delete on audited
    for each row execute function write_audit();
create trigger always after insert or update or delete on audited
    for each row execute function write_audit();
create trigger replica after insert or delete on audited execute function write_audit();
alter table audited enable always trigger always, enable replica trigger replica;
create table append_only (id serial primary key);
create rule never as on delete to append_only do instead nothing;
alter table append_only enable always rule never;

create table published (n integer);
create publication inserts_and_deletes for table published;

create sequence free start 100;
create sequence cached cache 20;
create sequence parked;
select setval('parked', 50, false);

insert into parents (name) select 'p' || n from generate_series(1, 12) n;
create materialized view stale as select id, name from parents;
create unique index on stale (id);
create materialized view unfilled as select count(*) from children with no data;
insert into parents (name) values ('after the view');
update parents set score = 2 where id in (3, 7);
insert into children (parent_id, amount) select 1 + n % 12, n / 3.0 from generate_series(1, 300) n;
insert into no_key values (1, '{"a":  1}'), (2, null), (1, '{"a":  1}'), (null, null), (1, '{"a":1}');
insert into no_columns select from generate_series(1, 2);
insert into paths values ('a.b', 'x'), ('a', repeat('long ', 3000));
insert into "Odd Schema"."we""ird; %s {x}" ("a b") values ('"(,)\'), (''), (null);
insert into every_type values (
    default, 0.1, 0.1::float8 + 0.2, 1.500, 12.34, E'tab\t nl\n \\ "q" é', 'a', '\x00ff', '0044-03-15 BC',
    'infinity', '2020-06-01 12:00:00.123456+05:45', '24:00', '01:02+03', '-1 mon 2 days -00:00:03',
    '{"b": 1,  "b": 2}', '{"a": [1.0, null]}', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '10.0.0.1/8',
    B'101', '(0.1,1e-300)', '((0,0),(1,1),(2,0))', '[0:1]={1,NULL}', '{"NULL",NULL,""}',
    '[2020-01-01,)', '{[1,3),[5,7)}', 'a:1 b:2A', 'so so', (null, ''), array[(1, 'x,y')::pair, null],
    'k=>NULL', 'parents', null
), (
    default, 'NaN', '-0', 'NaN', null, '', null, '', null, null, null, null, null, '0', 'null', 'null',
    null, null, B'', null, null, '{}', '{{a},{b}}', 'empty', '{}', '', null, (null, null), '{}', '', null, null
);
insert into events (day, note) select n * 3, 'e' || n from generate_series(0, 9) n;
insert into animals (name) values ('cat'), ('cow');
insert into dogs (id, name, breed) values (1, 'same id as the cat', 'pug');
insert into scratch (note) values ('a'), ('b');
insert into ranks select n, n from generate_series(1, 5) n;
insert into slots values ('[1,5)'), ('[5,9)');
insert into tree values (default, 1), (default, 1), (default, 2);
insert into audited (note) values ('one'), ('two');
insert into append_only default values;
select lo_from_bytea(4242, convert_to(repeat('seeded ', 1000), 'UTF8'));
