create index on events (org_id);
create index on alerts (org_id, raised_at);
create unique index on charges (org_id, period);
alter table leads drop column org;
