-- The app's tables with their columns, constraints, unique indexes and types, as one document.
with recursive tables as materialized (
    select c.oid, c.relname, n.nspname, c.relkind, c.relispartition
    from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where c.relkind in ('r', 'p') and n.nspname !~ '^pg_' and n.nspname <> 'information_schema'
      and c.oid not in (
          select objid from pg_depend where classid = 'pg_class'::regclass and deptype = 'e')
), columns as materialized (
    select a.* from pg_attribute a
    where attrelid in (select oid from tables) and attnum > 0 and not attisdropped
), used(oid) as (
    select atttypid from columns
    union
    select inner_type from used join pg_type t using (oid), lateral (
        select t.typbasetype union all select t.typelem
        union all select rngsubtype from pg_range where rngtypid = t.oid
        union all select rngtypid from pg_range where rngmultitypid = t.oid
    ) inside(inner_type) where inner_type <> 0
)
select json_build_object(
    'tables', (
        select json_agg(json_build_array(
            oid, nspname, relname, pg_table_is_visible(oid), relkind = 'r',
            case when relispartition then pg_partition_root(oid)::oid end,
            case when relispartition then pg_get_partition_constraintdef(oid) end,
            exists (select from pg_rewrite where ev_class = tables.oid and ev_type = '2') or exists (
                select from pg_trigger join pg_proc p on p.oid = tgfoid
                where tgrelid = tables.oid and not tgisinternal and tgtype & 16 <> 0  -- On update.
                  and pronamespace::regnamespace::text !~ '^_*hermetic')
        ) order by nspname, relname) from tables),
    'columns', (
        select json_agg(json_build_array(
            attrelid, attnum, attname, atttypid, atttypmod, format_type(atttypid, atttypmod), attnotnull,
            case when attidentity <> '' then
                format('nextval(%L)', pg_get_serial_sequence(attrelid::regclass::text, attname))
            when atthasdef then (
                select pg_get_expr(adbin, adrelid) from pg_attrdef where adrelid = attrelid and adnum = attnum)
            end,
            attgenerated <> '', description
        ) order by attrelid, attnum)
        from columns left join pg_description
            on objoid = attrelid and classoid = 'pg_class'::regclass and objsubid = attnum),
    'types', (
        select json_agg(json_build_array(
            oid, typname, typtype, typcategory, typtypmod, typnotnull, pg_get_expr(typdefaultbin, 0),
            coalesce(
                nullif(typbasetype, 0), case when typcategory = 'A' then typelem end,
                (select rngsubtype from pg_range where rngtypid = t.oid),
                (select rngtypid from pg_range where rngmultitypid = t.oid)),
            array(select enumlabel from pg_enum where enumtypid = t.oid order by enumsortorder),
            array(select pg_get_expr(conbin, 0) from pg_constraint where contypid = t.oid and contype = 'c'),
            (select count(*) from pg_attribute where attrelid = typrelid and attnum > 0 and not attisdropped)
        ) order by oid) from used join pg_type t using (oid)),
    'checks', (
        select json_agg(json_build_array(conrelid, conname, pg_get_expr(conbin, conrelid)) order by conrelid, conname)
        from pg_constraint where contype = 'c' and conrelid in (select oid from tables)),
    'parents', (
        select json_agg(json_build_array(conrelid, conname, conkey, confrelid, confkey, condeferrable)
            order by conrelid, conkey, conname)
        from pg_constraint c where contype = 'f' and conrelid in (select oid from tables)
          -- A key to a partitioned table has a copy for each of its partitions.
          and (conparentid = 0 or confrelid = (select confrelid from pg_constraint where oid = c.conparentid))),
    'keys', (
        select json_agg(json_build_array(
            indrelid, (select relname from pg_class where oid = indexrelid),
            (indkey::smallint[])[0:indnkeyatts - 1], pg_get_expr(indexprs, indrelid),
            pg_get_expr(indpred, indrelid), indisprimary, to_jsonb(i) ->> 'indnullsnotdistinct' = 'true'
        ) order by indrelid, indisprimary desc, indexrelid)
        from pg_index i where (indisunique or indisexclusion) and indrelid in (select oid from tables))
)
