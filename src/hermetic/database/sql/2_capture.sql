-- Writing the journal. These run in the app's sessions. Functions that turn rows into text have
-- their settings pinned at installation, so that a row has one image whoever writes it.

-- An expression for the image of row `x`. A trigger sees null in a virtual generated column.
create function hermetic.image(rel oid) returns text language sql stable as $$
    select 'row(' || coalesce(string_agg(
        case when attgenerated = 'v' then 'null' else 'x.' || quote_ident(attname) end,
        ', ' order by attnum), '') || ')::text'
    from pg_attribute where attrelid = rel and attnum > 0 and not attisdropped
$$;

-- A write inside a wider fixture's transaction may take no lock that the fixture lacks. This one
-- gives it away, and goes when the write is rolled back to a savepoint.
create function hermetic.flagged(epoch bigint) returns bigint language plpgsql as $$
begin
    perform pg_advisory_xact_lock_shared({mark}, (-epoch)::integer);
    return -epoch;
end $$;

create function hermetic.now() returns bigint language sql as $$
    select case when pg_sequence_last_value('hermetic.epoch') < 0
        then hermetic.flagged(pg_sequence_last_value('hermetic.epoch'))
        else pg_sequence_last_value('hermetic.epoch') end
$$;

create function hermetic.capture_row() returns trigger language plpgsql security definer as $$
declare
    epoch bigint := hermetic.now();
begin
    if tg_op = 'INSERT' then
        insert into hermetic.journal values (epoch, tg_relid, 1, new.ctid, new::text);
    elsif tg_op = 'DELETE' then
        insert into hermetic.journal values (epoch, tg_relid, -1, null, old::text);
    else
        insert into hermetic.journal
        values (epoch, tg_relid, -1, null, old::text), (epoch, tg_relid, 1, new.ctid, new::text);
    end if;
    return null;
end $$;

-- Whether any transaction has committed since this one took its snapshot.
create function hermetic.snapshot_is_behind() returns boolean language plpgsql as $$
declare
    other bigint := pg_snapshot_xmin(pg_current_snapshot())::text::bigint;
begin
    loop
        if not pg_visible_in_snapshot(other::text::xid8, pg_current_snapshot())
            and pg_xact_status(other::text::xid8) = 'committed'
        then
            return true;
        end if;
        other := other + 1;
    end loop;
exception when invalid_parameter_value then  -- That transaction is in the future.
    return false;
end $$;

create function hermetic.capture_truncate() returns trigger language plpgsql security definer as $$
begin
    execute format('insert into hermetic.journal select $1, $2, -1, null, %s from only %s x',
        hermetic.image(tg_relid), tg_relid::regclass) using hermetic.now(), tg_relid;
    -- TRUNCATE also removes rows that a lasting snapshot cannot see. Only a clone restores those.
    if current_setting('transaction_isolation') in ('repeatable read', 'serializable')
        and hermetic.snapshot_is_behind()
    then
        insert into hermetic.ddl values (hermetic.now(), 0, 0);
    end if;
    -- RESTART IDENTITY leaves a sequence unused, perhaps at another position than it had unused.
    if exists (
        select from hermetic.sequences join pg_sequence on seqrelid = rel
        where latest and not used and stands <> seqstart
    ) then
        perform hermetic.note_unused(false);
    end if;
    return null;
end $$;

-- Journal whatever differs between a relation and the journal's own sum for it. The empty image
-- stands for a materialized view that is not populated.
create function hermetic.mirror(target oid, epoch bigint) returns void language plpgsql as $$
begin
    execute format($sql$
        insert into hermetic.journal
        select $2, $1, sign(net), null, image
        from (
            select image, sum(sign) as net
            from (%s union all select image, -sign from hermetic.journal where rel = $1) s (image, sign)
            group by image
        ) differences, generate_series(1, abs(net))
    $sql$, case when (select relispopulated from pg_class where oid = target)
        then format('select %s, 1 from %s x', hermetic.image(target), target::regclass)
        else $sql$select '', 1$sql$ end
    ) using target, epoch;
end $$;

create view hermetic.relations as
    select oid as rel, relkind, relpersistence, relpages, reltuples from pg_class
    where oid >= 16384 and relpersistence <> 't'
      and relnamespace <> 'information_schema'::regnamespace;

-- Row triggers go on plain tables and partitions, never on partitioned parents, so each row is
-- journaled under the table that stores it. Marked internal, they stay out of dumps and out of
-- DISABLE TRIGGER USER.
create function hermetic.watch(target oid) returns void language plpgsql
set session_replication_role = replica set hermetic_session.own = 'on' as $$
begin
    if not exists (select from pg_trigger where tgrelid = target and tgname = '_hermetic_row') then
        execute format($sql$
            create trigger _hermetic_row after insert or update or delete on %1$s for each row
                when (current_setting('hermetic_session.own', true) is distinct from 'on')
                execute function hermetic.capture_row();
            create trigger _hermetic_truncate before truncate on %1$s
                execute function hermetic.capture_truncate()
        $sql$, target::regclass);
    end if;
    execute format('alter table only %s enable always trigger _hermetic_row,'
        ' enable always trigger _hermetic_truncate', target::regclass);
    update pg_trigger set tgisinternal = true
    where tgrelid = target and tgname in ('_hermetic_row', '_hermetic_truncate');
end $$;

create function hermetic.capture_ddl() returns event_trigger language plpgsql security definer as $$
declare
    command record;
begin
    if current_setting('hermetic_session.own', true) = 'on' then
        return;
    elsif tg_event = 'sql_drop' then
        insert into hermetic.ddl select hermetic.now()
        where exists (select from pg_event_trigger_dropped_objects() where original and not is_temporary);
        return;
    end if;
    for command in
        select classid, objid, command_tag ~ '^(CREATE|SELECT INTO)' as creates
        from pg_event_trigger_ddl_commands() where schema_name is distinct from 'pg_temp'
    loop
        if tg_tag = 'REFRESH MATERIALIZED VIEW' then
            perform hermetic.mirror(command.objid, hermetic.now());
            -- These cancel out, but have the view's order restored even if its rows are the same.
            insert into hermetic.journal
            select hermetic.now(), command.objid, sign, null, '' from unnest('{1, -1}'::integer[]) sign;
        elsif not command.creates then
            insert into hermetic.ddl values (hermetic.now());
        else
            insert into hermetic.ddl values (hermetic.now(), command.classid, command.objid);
            perform hermetic.watch(rel) from hermetic.relations
            where command.classid = 'pg_class'::regclass and rel = command.objid and relkind = 'r';
            perform hermetic.mirror(rel, hermetic.now()) from hermetic.relations
            where tg_tag in ('CREATE TABLE AS', 'SELECT INTO') and rel = command.objid and relkind = 'r';
        end if;
    end loop;
end $$;
