-- Sequences move outside transactions and take no triggers, so every boundary reads them all.

-- pg_sequence_last_value() is fast, but says only null of an unused sequence, wherever it stands.
-- Reading one fully costs thirty times as much, so setval(..., false) is wrapped to ask for that.
-- The wrapper keeps the built-in's OID, and takes effect because the planner inlines it.
create sequence hermetic.unused_moved;
select setval('hermetic.unused_moved', 1);

create function hermetic.note_unused(used boolean) returns boolean
language plpgsql strict security definer set search_path = pg_catalog as $$
begin
    if not used then
        perform setval('hermetic.unused_moved', 2);
    end if;
    return used;
end $$;

create function hermetic.setval(regclass, bigint, boolean) returns bigint
language internal strict as 'setval3_oid';

create or replace function pg_catalog.setval(regclass, bigint, boolean) returns bigint
language sql as 'select hermetic.setval($1, $2, hermetic.note_unused($3))';

create function hermetic.read_sequence(rel oid, out stands bigint, out used boolean)
language plpgsql as $$
begin
    execute format('select last_value, is_called from %s', rel::regclass) into stands, used;
end $$;

-- After this the next nextval() writes WAL and so takes a transaction id, which `turn` counts on.
create function hermetic.place_sequence(s hermetic.sequences) returns void language plpgsql as $$
begin
    if s.cached then
        -- Sessions drop the values that they hold in reserve only when its storage is replaced.
        -- While a fixture's transaction has it in use, standing still is what avoids duplicates.
        if exists (select from pg_locks where relation = s.rel and pid <> pg_backend_pid()
                   and mode = 'RowExclusiveLock' and database = (select database from hermetic.state))
        then
            return;
        end if;
        execute format('alter sequence %s restart', s.rel::regclass);
    end if;
    perform hermetic.setval(s.rel, s.stands, s.used);
end $$;

create function hermetic.unused_may_have_moved() returns boolean language sql as $$
    select case when pg_sequence_last_value('hermetic.unused_moved') = 2
        then setval('hermetic.unused_moved', 1) = 1 else false end
$$;

create function hermetic.has_moved(s hermetic.sequences, closely boolean) returns boolean
language sql as $$
    select case when closely then hermetic.read_sequence(s.rel) is distinct from (s.stands, s.used)
        else pg_sequence_last_value(s.rel) is distinct from case when s.used then s.stands end end
$$;

create function hermetic.rewind_moved(closely boolean) returns void language plpgsql as $$
begin
    closely := hermetic.unused_may_have_moved() or closely;
    perform case when cached then hermetic.place_sequence(s) is null
        else hermetic.setval(rel, stands, used) is null end
    from hermetic.sequences s where latest and hermetic.has_moved(s, closely);
end $$;

create function hermetic.mark_latest_sequences() returns void language sql as $$
    update hermetic.sequences s set latest = not latest
    from (
        select r.rel, max(epoch) as epoch, bool_or(seqrelid is not null) as present
        from hermetic.sequences r left join pg_sequence on seqrelid = r.rel group by r.rel
    ) newest
    where s.rel = newest.rel and s.latest <> (s.epoch = newest.epoch and newest.present)
$$;

-- Record where this epoch left the sequences that it moved or created.
create function hermetic.keep_sequences(ending bigint, new_schema boolean) returns void
language plpgsql as $$
declare
    targets oid[];
    kept hermetic.sequences;
    closely constant boolean := hermetic.unused_may_have_moved() or new_schema;
begin
    if new_schema then
        perform hermetic.mark_latest_sequences();
        targets := array(
            select rel from hermetic.relations where relkind = 'S'
            except select rel from hermetic.sequences join pg_sequence on seqrelid = rel
                where latest and cached = (seqcache > 1));
    end if;
    targets := targets || array(
        select rel from hermetic.sequences s where latest and hermetic.has_moved(s, closely));
    update hermetic.sequences set latest = false where rel = any(targets) and latest;
    for kept in
        insert into hermetic.sequences
        select seqrelid, ending, r.stands, r.used, true, seqcache > 1
        from pg_sequence, hermetic.read_sequence(seqrelid) r where seqrelid = any(targets)
        returning *
    loop
        perform hermetic.place_sequence(kept);
    end loop;
end $$;

-- The latest record of a scope that lives on wins, so no sequence falls below a surviving row.
create function hermetic.rewind_sequences(epochs bigint[], closely boolean) returns void
language plpgsql as $$
declare
    all_used boolean;
begin
    if cardinality(epochs) > 1 then
        with gone as (delete from hermetic.sequences where epoch = any(epochs) returning used)
        select bool_and(used) into all_used from gone;
        if all_used is not null then
            perform hermetic.mark_latest_sequences();
            closely := closely or not all_used;
        end if;
    end if;
    perform hermetic.rewind_moved(closely);
end $$;
