-- Each table of the app's, with what decides whether an index could serve a read of it.
select n.nspname, c.relname, json_build_object(
    'name', case when pg_table_is_visible(r.oid) then r.relname::text else rn.nspname || '.' || r.relname end,
    'sql', r.oid::regclass::text,
    'indexes', array(
        select json_build_object(
            'name', x.relname, 'method', amname, 'unique', indisunique,
            'keys', array(select pg_get_indexdef(indexrelid, k, false) from generate_series(1, indnkeyatts) k),
            'condition', pg_get_expr(indpred, indrelid))
        from pg_index join pg_class x on x.oid = indexrelid join pg_am am on am.oid = x.relam
        where indrelid = c.oid and indisvalid),
    'parts', array(
        select attname from pg_partitioned_table join pg_attribute
            on attrelid = partrelid and attnum = any(partattrs::smallint[])
        where partrelid in (select relid from pg_partition_ancestors(c.oid))),
    'flags', array(select attname from pg_attribute where attrelid = c.oid and atttypid = 'bool'::regtype),
    'strings', array(
        select attname from pg_attribute join pg_type t on t.oid = atttypid
        where attrelid = c.oid and typcategory = 'S'),
    'parents', coalesce((
        select json_object_agg(attname, (select relname from pg_class where oid = confrelid))
        from pg_constraint join pg_attribute on attrelid = conrelid and attnum = conkey[cardinality(conkey)]
        where conrelid = c.oid and contype = 'f'), '{}'))
from pg_class c join pg_namespace n on n.oid = c.relnamespace
join pg_class r on r.oid = coalesce(pg_partition_root(c.oid), c.oid)
join pg_namespace rn on rn.oid = r.relnamespace
where c.relkind in ('r', 'm') and n.nspname !~ '^pg_' and n.nspname <> 'information_schema'
  and c.oid not in (select objid from pg_depend where classid = 'pg_class'::regclass and deptype = 'e')
