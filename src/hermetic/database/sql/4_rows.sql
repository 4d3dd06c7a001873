-- Taking rows out of one table and putting rows in. These run in our own session, in replica
-- mode, where neither foreign keys nor the app's triggers and rules fire.

-- Primary key columns, if each has an `=` that is found without the app's search path.
create function hermetic.key_columns(rel oid) returns name[] language sql stable as $$
    select array_agg(attname order by attnum)
    from pg_index, pg_attribute join pg_type t on t.oid = atttypid
    where indrelid = rel and indisprimary and attrelid = rel and attnum = any(indkey)
    having bool_and(typnamespace = 'pg_catalog'::regnamespace or typtype = 'e')
$$;

create function hermetic.writable_columns(rel oid, with_identity boolean) returns name[]
language sql stable as $$
    select array_agg(attname order by attnum) from pg_attribute
    where attrelid = rel and attnum > 0 and not attisdropped and attgenerated = ''
      and (with_identity or attidentity <> 'a')
$$;

create function hermetic.list(prefix text, columns name[]) returns text language sql immutable as $$
    select string_agg(prefix || quote_ident(c), ', ') from unnest(columns) c
$$;

-- Planning would cost more than running, so each table's statements are prepared on first use.
create function hermetic.prepare(target oid) returns void language plpgsql as $$
declare
    columns constant name[] := hermetic.writable_columns(target, true);
begin
    begin
        execute format($sql$
            prepare remove_%1$s (tid[], text[]) as
                delete from only %2$s x
                using (select unnest($1), unnest($2)) wanted (place, image)
                where x.ctid = wanted.place and %3$s = wanted.image returning 1;
            prepare insert_%1$s (text[]) as
                with inserted as (
                    insert into %2$s %4$s overriding system value
                    select %5$s from pg_catalog.unnest($1::%2$s[]) x returning ctid
                ) select array(select ctid from inserted);
            prepare cut_%1$s (tid) as delete from only %2$s where ctid >= $1;
            prepare scan_%1$s as
                select array_agg(place), array_agg(image)
                from (select x.ctid, %3$s from only %2$s x order by x.ctid) s (place, image)
        $sql$, target, target::regclass, hermetic.image(target),
            '(' || hermetic.list('', columns) || ')', hermetic.list('x.', columns));
    exception when duplicate_prepared_statement then
        null;  -- Asking pg_prepared_statements first would read them all, for each table.
    end;
    perform set_config('hermetic_session.path', path, false) from hermetic.state;
    update hermetic.tables set prepared_for = pg_backend_pid() where rel = target;
end $$;

create function hermetic.report_changed(rel oid) returns void language plpgsql as $$
begin
    raise 'rows of % were changed since they were written', rel::regclass;
end $$;

create function hermetic.remove_at(rel oid, places tid[], images text[]) returns void
language plpgsql as $$
declare
    removed bigint;
begin
    execute format('execute remove_%s (%L, %L)', rel, places, images);
    get diagnostics removed = row_count;
    if removed <> cardinality(images) then
        perform hermetic.report_changed(rel);
    end if;
end $$;

-- For rows that have moved since they were journaled. Of equal rows, the last ones go.
create function hermetic.remove_by_content(rel oid, images text[]) returns void
language plpgsql set enable_seqscan = on as $$
declare
    key constant name[] := hermetic.key_columns(rel);
    removed bigint;
begin
    execute format($sql$
        delete from only %1$s where ctid = any(array(
            select place from (
                select x.ctid as place, wanted.copies,
                    row_number() over (partition by wanted.image order by x.ctid desc) as copy
                from only %1$s x
                join (select image, count(*) as copies from unnest($1) image group by image) wanted
                    on %2$s = wanted.image %3$s
            ) matches where copy <= copies))
    $sql$, rel::regclass, hermetic.image(rel), case when key is not null then format(
        'where (%s) in (select %s from unnest($1::%s[]) k)',
        hermetic.list('x.', key), hermetic.list('k.', key), rel::regclass) end
    ) using images;
    get diagnostics removed = row_count;
    if removed <> cardinality(images) then
        perform hermetic.report_changed(rel);
    end if;
end $$;

-- CHECKs and indexes call the app's functions, so this has every schema that holds any on its path.
create function hermetic.insert(rel oid, images text[]) returns tid[]
language plpgsql set search_path = pg_catalog as $$
declare
    places tid[];
    path constant text := pg_catalog.set_config(
        'search_path', pg_catalog.current_setting('hermetic_session.path'), true);
begin
    execute pg_catalog.format('execute insert_%s (%L)', rel, images) into places;
    return places;
end $$;

-- Undo updates by updating, and return the rest. A fixture's open transaction locks the parents
-- of its rows against DELETE, but not against this.
create function hermetic.update_in_place(rel oid, inout surplus text[], inout missing text[])
language plpgsql set enable_seqscan = on as $$
declare
    key constant name[] := hermetic.key_columns(rel);
    columns constant name[] := hermetic.writable_columns(rel, false);
begin
    if key is null or columns is null then
        return;
    end if;
    execute format($sql$
        with updated as (
            update only %1$s x set (%2$s) = row(%3$s)
            from unnest($1::%1$s[]) now join unnest($2::%1$s[]) before on (%4$s) = (%5$s)
            where (%6$s) = (%4$s) and %7$s = row(now.*)::text
            returning row(now.*)::text as gone, %7$s as back
        ) select
            nullif(array(select unnest($1) except all select gone from updated), '{}'),
            nullif(array(select unnest($2) except all select back from updated), '{}')
    $sql$, rel::regclass, hermetic.list('', columns), hermetic.list('before.', columns),
        hermetic.list('now.', key), hermetic.list('before.', key), hermetic.list('x.', key),
        hermetic.image(rel)
    ) into surplus, missing using surplus, missing;
end $$;

-- Make a relation an ordinary table with no triggers, rules or CHECKs, and return what it was.
-- This takes no lock, and no other session ever sees it, since `unsilence` follows in the same
-- transaction.
create function hermetic.silence(rel oid) returns pg_class language plpgsql as $$
declare
    was pg_class;
begin
    select * into was from pg_class where oid = rel;
    update pg_class set relkind = 'r', relhasrules = false, relhastriggers = false,
        relchecks = 0, relispopulated = true, relreplident = 'f'
    where oid = rel;
    return was;
end $$;

create function hermetic.unsilence(was pg_class) returns void language sql as $$
    update pg_class set relkind = was.relkind, relhasrules = was.relhasrules,
        relhastriggers = was.relhastriggers, relispopulated = was.relispopulated,
        relchecks = was.relchecks, relreplident = was.relreplident
    where oid = was.oid
$$;
