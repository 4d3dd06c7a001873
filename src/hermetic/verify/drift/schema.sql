-- Every object that migrations made, as JSON pairs of a name and a definition. $1 is the first
-- OID that is not built in. Left out are the order of columns, and the names of indexes,
-- constraints and columns' sequences: Postgres and Django make those up, and not always alike.
with spaces as (
    select oid, nspname, nspacl from pg_namespace where nspname !~ '^(pg_|information_schema$)'
), members as (
    select objid from pg_depend where deptype = 'e' and objid >= $1::oid
), relations as (
    select c.*, c.oid::regclass::text as name from pg_class c
    where relnamespace in (select oid from spaces) and c.oid not in (select objid from members)
      and relkind in ('r', 'p', 'v', 'm', 'f', 'c')
), objects (name, definition) as (
    select 'schema ' || nspname, concat(nspacl) from spaces
    union all
    select 'extension ' || extname, extversion from pg_extension
    union all
    select case relkind when 'v' then 'view ' when 'm' then 'materialized view '
            when 'c' then 'type ' else 'table ' end || name,
        concat_ws(' ', case when relkind in ('v', 'm') then pg_get_viewdef(oid) end,
            case relkind when 'p' then pg_get_partkeydef(oid) end, pg_get_expr(relpartbound, oid),
            case relpersistence when 'u' then 'unlogged' end,
            case when relrowsecurity then 'with row security' end,
            case when relforcerowsecurity then 'forced' end,
            case when relreplident not in ('d', 'n') then 'replica identity ' || relreplident::text end,
            (select string_agg(o, ' ' order by o) from unnest(reloptions) o),
            (select string_agg(a::text, ' ' order by a::text) from unnest(relacl) a
             where not a = any(acldefault('r', relowner))))
    from relations
    union all
    select 'inheritance of ' || name, inhparent::regclass::text
    from pg_inherits join relations on oid = inhrelid
    union all
    select 'column ' || name || '.' || attname,
        concat_ws(' ', format_type(atttypid, atttypmod),
            case when attcollation not in (0, 100) then 'collate ' || attcollation::regcollation::text end,
            case when attnotnull then 'not null' end,
            case attidentity when 'a' then 'always identity' when 'd' then 'identity' end,
            case when attgenerated <> '' then 'generated' end,
            'default ' || regexp_replace(pg_get_expr(adbin, adrelid), '^nextval\(.*_seq\d*"?''::regclass\)$', 'nextval'),
            nullif(attacl::text, '{}'))
    from relations r join pg_attribute on attrelid = r.oid and attnum > 0 and not attisdropped
    left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
    union all
    select 'constraint on ' || name, pg_get_constraintdef(c.oid)
    from pg_constraint c join relations r on r.oid = conrelid where contype not in ('n', 't')
    union all
    select case when indisunique then 'unique ' else '' end || 'index on ' || name,
        substring(pg_get_indexdef(indexrelid) from ' USING (.*)')
    from pg_index join relations r on r.oid = indrelid
    where indexrelid not in (select conindid from pg_constraint where contype in ('p', 'u', 'x'))
    union all
    select 'sequence ' || coalesce('of ' || refobjid::regclass::text || '.' || attname, seqrelid::regclass::text),
        concat_ws(' ', seqtypid::regtype, 'from', seqstart, 'by', seqincrement, case when seqcycle then 'cycle' end)
    from pg_sequence join pg_class c on c.oid = seqrelid
    left join pg_depend on classid = 'pg_class'::regclass and objid = seqrelid
        and refobjsubid > 0 and deptype in ('a', 'i')
    left join pg_attribute on (attrelid, attnum) = (refobjid, refobjsubid)
    where relnamespace in (select oid from spaces) and seqrelid not in (select objid from members)
    union all
    select 'type ' || t.oid::regtype::text, case typtype
        when 'e' then 'enum (' || concat((select string_agg(quote_literal(enumlabel), ', ' order by enumsortorder)
            from pg_enum where enumtypid = t.oid)) || ')'
        when 'd' then concat_ws(' ', 'domain', format_type(typbasetype, typtypmod), typdefault,
            case when typnotnull then 'not null' end,
            (select string_agg(pg_get_constraintdef(oid), ' ' order by pg_get_constraintdef(oid))
             from pg_constraint where contypid = t.oid))
        else 'range' end
    from pg_type t where t.oid >= $1::oid and typtype in ('e', 'd', 'r')
      and typnamespace in (select oid from spaces) and t.oid not in (select objid from members)
    union all
    select 'function ' || oid::regprocedure::text,
        case when prokind <> 'a' then concat(pg_get_functiondef(oid)) else '' end
    from pg_proc where oid >= $1::oid and pronamespace in (select oid from spaces)
      and oid not in (select objid from members)
    union all
    select 'trigger ' || tgname || ' on ' || name,
        pg_get_triggerdef(t.oid) || case tgenabled when 'O' then '' else ' state ' || tgenabled::text end
    from pg_trigger t join relations r on r.oid = tgrelid where not tgisinternal
    union all
    select 'policy ' || policyname || ' on ' || schemaname || '.' || tablename,
        concat_ws(' ', permissive, cmd, roles, qual, with_check)
    from pg_policies
    union all
    select 'rule ' || rulename || ' on ' || name, pg_get_ruledef(w.oid)
    from pg_rewrite w join relations r on r.oid = ev_class where rulename <> '_RETURN'
    union all
    select 'comment on ' || i.type || ' ' || i.identity, description
    from pg_description, pg_identify_object(classoid, objoid, objsubid) i
    where objoid >= $1::oid and objoid not in (select objid from members)
      and i.type <> 'extension' and (i.schema is null or i.schema in (select nspname from spaces))
    union all
    select i.type || ' ' || i.identity, '' from (
        select tableoid, oid from pg_collation union all select tableoid, oid from pg_statistic_ext
        union all select tableoid, oid from pg_ts_config union all select tableoid, oid from pg_ts_dict
        union all select tableoid, oid from pg_operator union all select tableoid, oid from pg_cast
        union all select tableoid, oid from pg_publication union all select tableoid, oid from pg_publication_rel
        union all select tableoid, oid from pg_event_trigger union all select tableoid, oid from pg_foreign_server
        union all select tableoid, oid from pg_default_acl
    ) o, pg_identify_object(o.tableoid, o.oid, 0) i
    where o.oid >= $1::oid and o.oid not in (select objid from members)
)
select json_agg(array[name, definition])::text from objects
