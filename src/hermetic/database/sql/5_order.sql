-- A restored row lands at the end of its table. Queries without ORDER BY would notice, so small
-- tables are put back in the order they had.

create function hermetic.keep_order(target oid, ending bigint) returns void language plpgsql as $$
declare
    images text[];
begin
    if (select relispopulated and oid >= 16384 and pg_table_size(oid) < 256 << 20
        from pg_class where oid = target)
    then
        execute format('select array(select %s from only %s x limit 1001)',
            hermetic.image(target), target::regclass) into images;
    end if;
    insert into hermetic.orders
    values (target, ending, case when cardinality(images) between 2 and 1000 then images end)
    on conflict (rel, epoch) do update set images = excluded.images;
end $$;

-- `images` in the order of `earlier`, with those that it lacks last.
create function hermetic.arranged(images text[], earlier text[]) returns text[] language sql as $$
    select array_agg(image order by e.n, i.n)
    from (
        select image, n, row_number() over (partition by image order by n) as copy
        from unnest(images) with ordinality u (image, n)
    ) i left join (
        select image, n, row_number() over (partition by image order by n) as copy
        from unnest(earlier) with ordinality u (image, n)
    ) e using (image, copy)
$$;

-- Take the `surplus` rows out and put the `missing` ones in, by rewriting the table from its first
-- misplaced row on. Returns how many rows that took.
create function hermetic.reorder(rel oid, earlier text[], surplus text[], missing text[])
returns integer language plpgsql as $$
declare
    places tid[];
    images text[];
    wanted text[] := earlier;
    same_rows boolean;
    done integer;
    previous tid;
    batch text[];
    landed tid[];
    ascending integer;
    written integer := 0;
begin
    execute 'execute scan_' || rel into places, images;
    for attempt in 1..2 loop
        select sum(hashtextextended(is_now, 0)) is not distinct from sum(hashtextextended(should_be, 0)),
            coalesce(min(n) filter (
                where is_now is distinct from should_be or places[n] is null or wanted[n] is null
            ) - 1, count(*))
        into same_rows, done
        from unnest(images || missing, wanted || surplus) with ordinality u (is_now, should_be, n);
        exit when same_rows;
        if attempt = 2 then
            perform hermetic.report_changed(rel);
        end if;
        wanted := hermetic.arranged(
            array(
                select image from (
                    select image, n, row_number() over (partition by image order by n desc) as copy
                    from unnest(images || missing) with ordinality u (image, n)
                ) i left join (
                    select image, count(*) as copies from unnest(surplus) image group by image
                ) s using (image)
                where copy > coalesce(copies, 0) order by n
            ), earlier);
    end loop;
    if done < cardinality(places) then
        execute format('execute cut_%s (%L)', rel, places[done + 1]);
    end if;
    previous := places[done];
    places := places[:done];
    -- Postgres may put a row into any gap. One that lands too early is deleted and inserted
    -- again, and its remains fill the gap.
    while done < cardinality(wanted) loop
        batch := wanted[done + 1:done + 100];
        landed := hermetic.insert(rel, batch);
        written := written + cardinality(batch);
        select coalesce(min(n) - 1, cardinality(batch)) into ascending
        from unnest(landed, array_prepend(previous, landed)) with ordinality u (place, before, n)
        where place < before;
        if ascending < cardinality(batch) then
            perform hermetic.remove_at(rel, landed[ascending + 1:], batch[ascending + 1:]);
        end if;
        if ascending = 0 and cardinality(places) = done then
            -- The rows that stayed lie beyond free space, perhaps a great deal. Move them too.
            perform hermetic.remove_at(rel, places, wanted[:done]);
            done := 0;
            places := null;
            previous := null;
        end if;
        previous := coalesce(landed[ascending], previous);
        done := done + ascending;
    end loop;
    return written;
end $$;

create function hermetic.reorder_unless_locked(rel oid, earlier text[]) returns integer
language plpgsql set lock_timeout = '1ms' as $$
begin
    return hermetic.reorder(rel, earlier, null, null);
exception when lock_not_available then
    return 0;  -- A fixture's open transaction pins rows where they are, and that matters more.
end $$;
