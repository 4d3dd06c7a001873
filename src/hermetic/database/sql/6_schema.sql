-- Noticing schema changes, and undoing the ones that only added objects.

-- These two change with any insert, update or delete, since those change some row's xmin.
-- As sets, they are inlined where a FROM clause names them.
create function hermetic.settings_stamp(database oid) returns setof numeric language sql stable as $$
    select (select xmin::text::bigint from pg_database where oid = database)
        + (select coalesce(sum(xmin::text::bigint), 0) from pg_db_role_setting where setdatabase = database)
$$;

create function hermetic.large_objects_stamp() returns setof numeric language sql stable as $$
    select coalesce(sum(version::text::bigint), 0)
    from (select xmin from pg_largeobject_metadata union all select xmin from pg_largeobject) v (version)
$$;

-- A sum over the catalog's rows, so the contributions of different scopes can be told apart.
-- pg_class and pg_sequence count by content, since TRUNCATE and our own resets rewrite their rows.
create function hermetic.catalog_stamp() returns numeric language plpgsql as $$
declare
    stamp numeric;
begin
    execute (
        select 'select sum(hashtextextended(version, 0)) from (' || string_agg(format(
            'select %s::text from %I x %s', case relname
                when 'pg_class' then '(oid, relname, relnamespace, reloftype, relowner, relam,'
                    ' reltablespace, relpersistence, relkind, relnatts, relchecks, relrowsecurity,'
                    ' relforcerowsecurity, relreplident, relacl, reloptions, relpartbound)'
                when 'pg_sequence' then 'x'
                else 'xmin' end,
            relname,
            -- A session's first temporary table makes a schema that stays.
            case relname when 'pg_namespace' then 'where nspname !~ ''^pg_(toast_)?temp_''' end
        ), ' union all ') || ') s (version)'
        from pg_class
        where relnamespace = 'pg_catalog'::regnamespace and relkind = 'r' and not relisshared
          and relname !~ '^pg_(statistic$|statistic_ext_data|largeobject)'
    ) into stamp;
    return stamp;
end $$;

-- Bring the list of journaled relations up to date, and take in those that are new.
create function hermetic.register(ending bigint) returns void language plpgsql as $$
declare
    known constant oid[] := array(select rel from hermetic.tables);
    added record;
begin
    perform hermetic.watch(rel) from hermetic.relations
    where relkind = 'r' and 2 <> (
        select count(*) from pg_trigger where tgrelid = rel and tgenabled = 'A'
        and tgname in ('_hermetic_row', '_hermetic_truncate'));
    delete from hermetic.tables;
    insert into hermetic.tables
    select oid, oid::regclass, relkind = 'm' or oid < 16384,
        relkind = 'm'
            or exists (select from pg_trigger where tgrelid = c.oid and tgenabled in ('A', 'R')
                       and tgname !~ '^_hermetic_')
            or exists (select from pg_rewrite where ev_class = c.oid and ev_enabled in ('A', 'R'))
            -- A published table with no replica identity refuses DELETE.
            or oid >= 16384 and exists (select from pg_publication) and not (relreplident = 'd'
                and exists (select from pg_index where indrelid = c.oid and indisprimary and indimmediate)),
        relchecks > 0, null, relpages::bigint * 8192, relpages, reltuples
    from pg_class c
    where oid in (select rel from hermetic.relations where relkind in ('r', 'm'))
       or oid in ('pg_largeobject'::regclass, 'pg_largeobject_metadata'::regclass);
    for added in
        select rel, mirrored from hermetic.tables where rel not in (select unnest(known))
    loop
        if added.mirrored then
            perform hermetic.mirror(added.rel, ending);
        end if;
        if pg_relation_size(added.rel) > 0 then
            perform hermetic.keep_order(added.rel, ending);
        end if;
    end loop;
    update hermetic.state set unlogged_sequences = exists (
        select from hermetic.relations where relkind = 'S' and relpersistence = 'u'
    ), path = (
        select string_agg(quote_ident(nspname), ', ' order by nspname <> 'public', n.oid)
        from pg_namespace n
        where nspname !~ '^pg_'
          and (nspname = 'public' or exists (select from pg_proc where pronamespace = n.oid)));
end $$;

-- Take the schema as it now is, and return how far its stamp moved.
create function hermetic.accept_schema(ending bigint) returns numeric language plpgsql as $$
declare
    was constant numeric := (select catalog + settings from hermetic.state);
begin
    perform hermetic.register(ending);
    perform hermetic.keep_sequences(ending, true);
    update hermetic.state
    set catalog = hermetic.catalog_stamp(), settings = (select * from hermetic.settings_stamp(database));
    return (select catalog + settings - was from hermetic.state);
end $$;

-- Drop what these epochs created. Raises unless that leaves the catalog exactly as it would be
-- without them; `moved` is what `accept_schema` returned for them.
create function hermetic.drop_created(epochs bigint[], moved numeric) returns void
language plpgsql set lock_timeout = '50ms' as $$
declare
    created record;
    object record;
    stamp numeric;
begin
    if exists (select from hermetic.ddl where epoch = any(epochs) and classid = 0) then
        raise 'rows were removed unseen';
    end if;
    for created in
        select classid, objid from hermetic.ddl where epoch = any(epochs) and objid is not null
        group by classid, objid order by objid desc
    loop
        begin
            select type, identity into object from pg_identify_object(created.classid, created.objid, 0);
            continue when object.identity is null;
            execute format('drop %s %s cascade',
                replace(object.type, 'statistics object', 'statistics'), object.identity);
        exception when dependent_objects_still_exist or syntax_error or wrong_object_type then
            null;  -- It goes with its table, or else the stamp tells.
        end;
    end loop;
    if exists (
        select from hermetic.journal join hermetic.tables using (rel)
        where epoch > epochs[1] and epoch <> all(epochs) and rel not in (select oid from pg_class)
    ) then
        raise 'a row would outlive its table';
    end if;
    stamp := hermetic.catalog_stamp();
    update hermetic.state set catalog = stamp
    where stamp + (select * from hermetic.settings_stamp(database)) = catalog + settings - moved;
    if not found then
        raise 'the schema was altered, not only added to';
    end if;
    delete from hermetic.ddl where epoch = any(epochs);
    if moved <> 0 then
        perform hermetic.register(epochs[1]);
    end if;
end $$;
