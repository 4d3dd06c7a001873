create table orgs (id serial primary key, name text not null, slug text not null unique);
create table users (
    id serial primary key, email text not null unique, password_hash text not null,
    is_active boolean not null default false, is_superuser boolean not null default false,
    verified_at timestamptz, beta boolean not null default false
);
create table memberships (
    org_id int not null references orgs, user_id int not null references users,
    role text not null check (role in ('owner', 'viewer', 'editor')), primary key (org_id, user_id)
);
create table projects (
    id serial primary key, org_id int not null references orgs, name text not null,
    reviewer_id int not null references users, created_by int not null references users,
    deleted_by int references users
);
create table labels (id serial primary key, org_id int not null references orgs, name text not null);
create table tasks (id uuid primary key default gen_random_uuid(),
    project_id int not null references projects, title text not null default '');
create table task_labels (
    task_id uuid references tasks, label_id int references labels, primary key (task_id, label_id)
);
create table invites (id int generated always as identity (start 500) primary key,
    org_id int not null references orgs,
    secret text not null, expires_at timestamptz not null);
create table plans (id serial primary key, name text not null);
insert into plans (name) values ('free');
create table seals (id serial primary key, digest text not null check (md5(digest) = 'impossible'));
create table seal_uses (id serial primary key, seal_id int not null references seals);
