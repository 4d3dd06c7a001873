-- Starting on a fresh clone, and keeping a long run as fast as a short one.

create function hermetic.open(epoch bigint) returns oid language sql as $$
    select setval('hermetic.epoch', epoch);
    update hermetic.state
    set database = d.oid, settings = (select * from hermetic.settings_stamp(d.oid)),
        large_objects = (select * from hermetic.large_objects_stamp())
    from pg_database d where datname = current_database()
    returning d.oid;
$$;

-- A database loaded from a dump has new OIDs.
create function hermetic.renumber(olds oid[], news oid[]) returns void language sql as $$
    update hermetic.journal set rel = m.new from unnest(olds, news) m (old, new) where rel = m.old;
    update hermetic.orders set rel = m.new from unnest(olds, news) m (old, new) where rel = m.old;
    update hermetic.sequences set rel = m.new from unnest(olds, news) m (old, new) where rel = m.old;
$$;

-- The clone's own entries are in epoch 10^18, and those of the scopes that live on were just loaded.
-- Change the rows by the difference. Epochs after `taken` are newer than the clone's schema.
create function hermetic.replay(taken bigint, beneath boolean) returns void language plpgsql as $$
declare
    clone constant bigint := 1e18;
    touched constant oid[] := array(select distinct rel from hermetic.journal);
begin
    if exists (
        select from hermetic.journal
        where epoch > taken and epoch < clone and rel not in (select rel from hermetic.tables)
    ) then
        raise 'a row would outlive its table';
    end if;
    insert into hermetic.journal select clone, rel, -sign, null, image from hermetic.journal where epoch < clone;
    perform hermetic.undo_rows(array[clone], 'content');
    if beneath then
        perform hermetic.check_references(
            array(select rel from hermetic.tables where rel = any(touched)));
    end if;
    perform hermetic.mark_latest_sequences();
    perform hermetic.rewind_sequences('{}', true);
end $$;

-- Tables that resets have made grow. Vacuum waits five seconds to shrink one that is being read.
create function hermetic.bloated() returns table (rel oid, name text, shrinkable boolean)
language sql as $$
    select rel, name, not exists (select from pg_locks where relation = rel and pid <> pg_backend_pid())
    from hermetic.tables
    where prepared_for is not null and pg_relation_size(rel) > size * 1.1 + 16384
$$;

-- Told that a table is empty, the planner would scan it for every foreign key check, however many
-- rows a later test puts there. So it keeps the figures that it had.
create function hermetic.vacuumed(targets oid[]) returns void language sql as $$
    with measured as (
        update hermetic.tables set size = pg_relation_size(rel) where rel = any(targets) returning *
    ) update pg_class c set relpages = m.relpages, reltuples = m.reltuples
    from measured m where c.oid = m.rel
$$;
