-- What happens when one epoch gives way to the next.

create function hermetic.others_hold_locks(here oid) returns boolean language plpgsql as $$
begin
    return exists (
        select from pg_lock_status()
        where database = here and mode <> 'AccessShareLock' and pid <> pg_backend_pid()
          and coalesce(relation, 0) not in ('hermetic.clock'::regclass, 'hermetic.draws'::regclass));
end $$;

create function hermetic.schema_changed(ending bigint) returns boolean language plpgsql as $$
begin
    return exists (select from hermetic.ddl where epoch = ending)
        or (select settings <> (select * from hermetic.settings_stamp(database)) from hermetic.state);
end $$;

-- The transaction id up to which all is accounted for. It is 0 while an older transaction is still
-- running, and where a sequence is unlogged, since that moves without taking an id.
create function hermetic.horizon() returns bigint language plpgsql as $$
declare
    own constant xid8 := pg_current_xact_id();
begin
    if pg_snapshot_xmin(pg_current_snapshot()) < own or (select unlogged_sequences from hermetic.state) then
        return 0;
    end if;
    return own::text::bigint + 1;
end $$;

-- Start the next epoch, and say whether the ending one leaves 'locks' or just 'rows'. 'quiet' means
-- that nothing was written since `horizon`, and the epoch goes on. The epoch moves before the locks
-- are read, so no writer can slip between the two.
create function hermetic.turn(ending bigint, horizon bigint, here oid) returns text
language plpgsql as $$
begin
    if pg_snapshot_xmax(pg_current_snapshot())::text::bigint = horizon then
        if not hermetic.others_hold_locks(here) then
            if pg_snapshot_xmax(pg_current_snapshot())::text::bigint = horizon then
                return set_config('hermetic_session.turn', 'quiet', false);
            end if;
        end if;
    end if;
    ending := setval('hermetic.epoch', ending + 1);
    return set_config('hermetic_session.turn',
        case when hermetic.others_hold_locks(here) then 'locks' else 'rows' end, false);
end $$;

-- Journal what became of large objects, and say whether anything did.
create function hermetic.capture_large_objects(ending bigint) returns boolean language plpgsql as $$
begin
    if (select large_objects from hermetic.state) = (select * from hermetic.large_objects_stamp()) then
        return false;
    end if;
    perform hermetic.mirror('pg_largeobject_metadata'::regclass, ending);
    perform hermetic.mirror('pg_largeobject'::regclass, ending);
    update hermetic.state set large_objects = (select * from hermetic.large_objects_stamp());
    return true;
end $$;

-- The ending epoch's work stays for now: note where it left everything.
create function hermetic.settle(ending bigint, with_order boolean, out empty boolean, out horizon bigint)
language plpgsql as $$
begin
    perform hermetic.capture_large_objects(ending);
    perform hermetic.keep_sequences(ending, false);
    perform hermetic.keep_order(rel, ending) from hermetic.tables
    where with_order and rel in (select rel from hermetic.journal where epoch = ending)
      and rel not in (
          select relation from pg_locks
          where mode = 'AccessExclusiveLock' and locktype = 'relation' and pid <> pg_backend_pid());
    empty := not exists (select from hermetic.journal where epoch = ending)
        and not exists (select from hermetic.sequences where epoch = ending);
    horizon := hermetic.horizon();
end $$;

-- Reverse these epochs' net row changes, and return how many rows that took.
-- The method 'place' finds rows where they landed, and 'content' searches for them. 'gently' also
-- searches, and avoids the row locks of a transaction that has to stay open.
create function hermetic.undo_rows(epochs bigint[], method text) returns bigint
language plpgsql set enable_seqscan = off as $$
declare
    change record;
    surplus text[];
    missing text[];
    displaced boolean;
    was pg_class;
    total bigint := 0;
begin
    for change in
        with entries as (delete from hermetic.journal where epoch = any(epochs) returning *)
        select nets.*, t.mirrored, t.prepared_for,
            t.silenced or t.checked and method <> 'place' as silenced, case when disturbed is not null then (
            select images from hermetic.orders o where o.rel = nets.rel and epoch < since
            order by epoch desc limit 1) end as earlier
        from (
            select rel, min(since) as since, count(*) as entries,
                array_agg(places[cardinality(places) + 1 - copy]) filter (where net > 0) as places,
                array_agg(image) filter (where net > 0) as surplus,
                array_agg(image) filter (where net < 0) as missing,
                array_agg(image) filter (where lowest < 0) as disturbed
            from (
                select rel, image, sum(sign)::integer as net, min(sign) as lowest, min(epoch) as since,
                    array_agg(place) filter (where sign > 0) as places,
                    generate_series(1, greatest(abs(sum(sign))::integer, 1)) as copy
                from entries group by rel, image
            ) images
            group by rel
        ) nets join hermetic.tables t using (rel)
    loop
        surplus := change.surplus;
        missing := change.missing;
        total := total + change.entries;
        if change.silenced then
            was := hermetic.silence(change.rel);
            was.relispopulated := '' = any(surplus) is true
                or was.relispopulated and '' = any(missing) is not true;
            surplus := nullif(array_remove(surplus, ''), '{}');
            missing := nullif(array_remove(missing, ''), '{}');
        end if;
        if change.prepared_for is distinct from pg_backend_pid() then
            perform hermetic.prepare(change.rel);
        end if;
        if method = 'gently' and surplus is not null and missing is not null then
            select * into surplus, missing from hermetic.update_in_place(change.rel, surplus, missing);
        end if;
        displaced := change.earlier is not null and (change.mirrored
            or cardinality(change.disturbed) > 50 or change.disturbed && change.earlier);
        -- Rewriting a table reads all of it, so it takes out only a few rows on the way.
        if surplus is null or displaced and method = 'place' and cardinality(surplus) <= 50 then
            null;
        elsif method = 'place' and not change.mirrored then
            perform hermetic.remove_at(change.rel, change.places, surplus);
            surplus := null;
        else
            perform hermetic.remove_by_content(change.rel, surplus);
            surplus := null;
        end if;
        if displaced and method <> 'gently' then
            total := total + hermetic.reorder(change.rel, change.earlier, surplus, missing);
        elsif missing is not null then
            perform hermetic.insert(change.rel, missing);
        end if;
        if displaced and method = 'gently' then
            total := total + hermetic.reorder_unless_locked(change.rel, change.earlier);
        end if;
        if change.silenced then
            perform hermetic.unsilence(was);
        elsif change.mirrored then
            delete from pg_shdepend
            where dbid = (select database from hermetic.state) and classid = 'pg_largeobject'::regclass
              and objid not in (select oid from pg_largeobject_metadata);
            update hermetic.state set large_objects = (select * from hermetic.large_objects_stamp());
        end if;
    end loop;
    return total;
end $$;

-- Undo a scope. `epochs` are in rising order, and the last is the one that just ended.
create function hermetic.undo(epochs bigint[], method text, new_schema boolean) returns bigint
language plpgsql as $$
declare
    total bigint;
begin
    perform hermetic.capture_large_objects(epochs[cardinality(epochs)]);
    total := hermetic.undo_rows(epochs, method);
    if cardinality(epochs) > 1 then
        delete from hermetic.orders where epoch = any(epochs);
    end if;
    perform hermetic.rewind_sequences(epochs, new_schema);
    return total;
end $$;

-- The usual end of a test. It is sent along with `turn`, and runs while pytest writes its report.
-- Returns the number of rows undone and the horizon; nothing if it was not needed or not enough.
create function hermetic.finish(ending bigint) returns text language plpgsql as $$
declare
    total bigint;
begin
    if current_setting('hermetic_session.turn') <> 'rows' then
        return null;
    end if;
    if exists (
        select from hermetic.state, hermetic.settings_stamp(database) s, hermetic.large_objects_stamp() l
        where exists (select from hermetic.ddl where epoch = ending) or settings <> s or large_objects <> l
    ) then
        return null;
    end if;
    total := hermetic.undo_rows(array[ending], 'place');
    perform hermetic.rewind_moved(false);
    return total || ' ' || hermetic.horizon();
end $$;

-- Raise if a row of these tables has lost its parent, or was the parent of a row that stays.
create function hermetic.check_references(targets oid[]) returns void language plpgsql as $$
declare
    reference record;
    orphaned boolean;
begin
    targets := targets || array(select pg_partition_ancestors(t)::oid from unnest(targets) t);
    for reference in
        select conname, conrelid::regclass as child, confrelid::regclass as parent,
            (select relkind = 'p' from pg_class where oid = conrelid) as split_child,
            (select relkind = 'p' from pg_class where oid = confrelid) as split_parent,
            string_agg(format('c.%I is not null', c.attname), ' and ') as filled,
            string_agg(format('p.%I operator(%s.%s) c.%I',
                p.attname, oprnamespace::regnamespace, oprname, c.attname), ' and ') as joined
        from pg_constraint, unnest(conkey, confkey, conpfeqop) k (child, parent, equals),
            pg_attribute c, pg_attribute p, pg_operator o
        where contype = 'f' and convalidated and conparentid = 0 and o.oid = k.equals
          and (conrelid = any(targets) or confrelid = any(targets))
          and (c.attrelid, c.attnum, p.attrelid, p.attnum) = (conrelid, k.child, confrelid, k.parent)
        group by conname, conrelid, confrelid
    loop
        execute format('select exists (select from %s %s c where %s and not exists (select from %s %s p where %s))',
            case when not reference.split_child then 'only' end, reference.child, reference.filled,
            case when not reference.split_parent then 'only' end, reference.parent, reference.joined
        ) into orphaned;
        if orphaned then
            raise 'a row of % would outlive its parent in % (%)',
                reference.child, reference.parent, reference.conname;
        end if;
    end loop;
end $$;

-- Undo a scope from under later ones that live on.
create function hermetic.undo_beneath(epochs bigint[], method text, new_schema boolean)
returns bigint language plpgsql as $$
declare
    touched constant oid[] := array(
        select rel from hermetic.tables
        where rel in (select rel from hermetic.journal where epoch = any(epochs)));
    total constant bigint := hermetic.undo(epochs, method, new_schema);
begin
    perform hermetic.check_references(touched);
    perform hermetic.keep_order(rel, epoch) from hermetic.orders
    where rel = any(touched) and epoch > epochs[1];
    return total;
end $$;
