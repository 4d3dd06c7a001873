-- In these files `hermetic.x` stands for `information_schema._hermetic_x`. Dumps, ORMs and
-- migration tools all pass over that schema. The tables are unlogged, so no publication sees them.
--
-- An epoch is a stretch of time with one owner: a test, a fixture, or the run itself.

-- The current epoch. Negative while a wider scope holds a transaction or lock open.
create sequence hermetic.epoch minvalue -9223372036854775807;
select setval('hermetic.epoch', 0);

-- Every row that appeared (+1) or disappeared (-1), as text. Undoing is a sum per image, so the
-- order of entries never matters. `place` is where an appearing row landed: a hint, not a promise.
create unlogged table hermetic.journal (
    epoch bigint not null,
    rel oid not null,
    sign integer not null,
    place tid,
    image text collate "C" not null
);
alter table hermetic.journal alter image set storage external;
create index _hermetic_journal_epoch on hermetic.journal (epoch);

-- The relations that the journal covers, as of the last boundary.
create unlogged table hermetic.tables (
    rel oid primary key,
    name text not null,
    mirrored boolean not null,  -- takes no triggers, so the journal holds all of its rows
    silenced boolean not null,  -- would resist or react to an undo in replica mode
    checked boolean not null,   -- has CHECKs, which an old row may no longer meet
    prepared_for integer,       -- the backend that has prepared its statements
    size bigint not null,       -- in bytes, after the last vacuum
    relpages integer not null,  -- the planner's figures, which a vacuum must not change
    reltuples real not null
);

-- A small table's rows in scan order, as an epoch left them. Null if it had outgrown that.
create unlogged table hermetic.orders (
    rel oid not null,
    epoch bigint not null,
    images text[] collate "C",
    primary key (rel, epoch)
);

-- Where each epoch left a sequence. The latest record is where the sequence belongs.
create unlogged table hermetic.sequences (
    rel oid not null,
    epoch bigint not null,
    stands bigint not null,
    used boolean not null,
    latest boolean not null,
    cached boolean not null
);

-- Schema changes, with the object where one was created.
create unlogged table hermetic.ddl (
    epoch bigint not null,
    classid oid,
    objid oid
);

-- One row: what the parts that no trigger can watch looked like at the last boundary.
create unlogged table hermetic.state (
    database oid,
    catalog numeric,
    settings numeric,
    large_objects numeric,
    unlogged_sequences boolean,
    path text
);
insert into hermetic.state default values;
