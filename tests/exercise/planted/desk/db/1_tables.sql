create table orgs (id bigint generated always as identity primary key, name text not null);
create table users (
    id bigint generated always as identity primary key,
    org_id bigint not null references orgs,
    email text not null unique,
    name text not null
);
create table folders (
    id bigint generated always as identity primary key,
    org_id bigint not null references orgs,
    slug text not null unique,
    name text not null
);
create table notes (
    id bigint generated always as identity primary key,
    org_id bigint not null references orgs,
    folder_id bigint references folders,
    title text not null
);
create table comments (
    id bigint generated always as identity primary key,
    note_id bigint not null references notes on delete cascade,
    text text not null
);
create table devices (id uuid primary key default gen_random_uuid(), org_id bigint not null references orgs);
create table invitations (
    id bigint generated always as identity primary key,
    org_id bigint not null references orgs,
    token text not null unique,
    greeting text not null
);
create table themes (
    id bigint generated always as identity primary key,
    org_id bigint not null references orgs,
    name text not null
);
create table charges (
    id bigint generated always as identity primary key,
    org_id bigint not null references orgs,
    period text not null
);
create table events (
    id bigint generated always as identity primary key,
    org_id bigint not null references orgs,
    text text not null
);
create table alerts (
    id bigint generated always as identity primary key,
    org_id bigint not null references orgs,
    raised_at timestamptz not null,
    text text not null
);
create table calls (count int);

-- None of these has a foreign key.
create table exports (id serial primary key, tenant_id text not null, name text not null);
create table sheets (id serial primary key, "exportId" int not null, text text not null);
create table pins (id serial primary key, target bigint not null, note_id int);
create table leads (id serial primary key, org text not null);

create index on users (org_id);
create index on folders (org_id);
create index on notes (org_id);
create index on notes (folder_id);
create index on comments (note_id);
create index on devices (org_id);
create index on charges (org_id);
create index on alerts (org_id);
