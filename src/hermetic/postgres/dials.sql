-- The clock and seeded randomness in SQL. Built-in functions are rewritten in place, so they keep
-- their OIDs, and the new bodies take effect because the planner inlines them.

-- Sequences are read outside any snapshot, so a move reaches open transactions too. Unlogged,
-- they take no transaction id to set. Postgres 14 has no syntax for that.
do $$
declare
    name text;
begin
    foreach name in array '{clock, draws}'::text[] loop
        execute format('create %s sequence information_schema._hermetic_%s minvalue %s',
            case when current_setting('server_version_num')::int >= 150000 then 'unlogged' end,
            name, -9223372036854775807);
        update pg_class set relpersistence = 'u'
        where oid = ('information_schema._hermetic_' || name)::regclass;
    end loop;
end $$;

-- Give a function a new body, in which %s stands for a call of the old one.
create function information_schema._hermetic_wrap(target regprocedure, body text, parallel "char")
returns void language plpgsql set search_path = pg_catalog as $$
declare
    old pg_proc := (select p from pg_proc p where oid = target);
    twin constant text := '_hermetic_real_' || old.proname;
begin
    if body like '%\%s%' then
        execute format('create function pg_catalog.%I(%s) returns %s language internal strict %s parallel safe as %L',
            twin, oidvectortypes(old.proargtypes), old.prorettype::regtype,
            case old.provolatile when 'v' then 'volatile' else 'stable' end, old.prosrc);
    end if;
    update pg_proc set
        prolang = (select oid from pg_language where lanname = 'sql'), probin = null,
        proisstrict = false, proleakproof = false, proparallel = coalesce(parallel, proparallel),
        prosrc = 'select ' || format(body, format('pg_catalog.%I(%s)', twin, (
            select string_agg('$' || n, ', ') from generate_series(1, old.pronargs) n)))
    where oid = target;
end $$;

-- THE CLOCK

-- A database that the suite made itself has no dial of its own, and reads the server's.
create function pg_catalog._hermetic_at(actual timestamptz) returns timestamptz
language plpgsql stable security definer parallel restricted as $$
declare
    dial constant bigint := coalesce(
        pg_catalog.pg_sequence_last_value('information_schema._hermetic_clock'),
        pg_catalog.pg_read_file('{file}', 0, 32, true)::bigint, 0);
begin
    -- In two parts, since an interval is multiplied in floating point.
    return case dial & 3 when {frozen} then 'epoch' else actual end
        + (dial >> 2) / 1000000 * interval '1 second'
        + (dial >> 2) % 1000000 * interval '1 microsecond';
end $$;

select information_schema._hermetic_wrap(name::regproc, 'pg_catalog._hermetic_at(%s)', 'r')
from unnest('{now, transaction_timestamp, statement_timestamp, clock_timestamp}'::text[]) name;
select information_schema._hermetic_wrap('timeofday()',
    $$pg_catalog.to_char(pg_catalog.clock_timestamp(), 'Dy Mon DD HH24:MI:SS.US YYYY TZ')$$, 'r');

-- CURRENT_TIMESTAMP and its kin are syntax, and call no function. These are put in their place.
create view information_schema._hermetic_keywords (op, name, type) as values
    (0, 'current_date', 'date'), (1, 'current_time', 'timetz'), (3, 'current_timestamp', 'timestamptz'),
    (5, 'localtime', 'time'), (7, 'localtimestamp', 'timestamp');

do $$
declare
    keyword record;
    head constant text := 'create function pg_catalog.%I(%s) returns %s language sql stable parallel restricted return ';
begin
    for keyword in table information_schema._hermetic_keywords loop
        execute format(head || 'now()::%3$s', keyword.name, '', keyword.type);
        continue when keyword.type = 'date';
        execute format(head || '%3$I(now()::%3$s, least($1, 6))', keyword.name, 'integer', keyword.type);
    end loop;
    execute format(head || 'now()::text', '_hermetic_now_text', '', 'text');
end $$;

-- Whatever prints a definition shows the keywords again, so no drift check sees the exchange.
create function pg_catalog._hermetic_as_written(definition text) returns text
language plpgsql stable strict parallel safe set search_path = pg_catalog as $$
declare
    name text;
begin
    if definition !~ '"(current_|localtime)|_hermetic_now_text' then
        return definition;
    end if;
    definition := regexp_replace(definition, 'pg_catalog\."\w+"/\*(\w+)\*/(\(\))?', '\1', 'g');
    foreach name in array '{current_date, current_time, current_timestamp, localtime, localtimestamp}'::text[] loop
        definition := replace(replace(definition,
            format('"%s"()', name), upper(name)), format('"%s"(', name), upper(name) || '(');
    end loop;
    return regexp_replace(definition, '(pg_catalog\.)?_hermetic_now_text\(\)', '''now''::text', 'g');
end $$;

select information_schema._hermetic_wrap(oid, 'pg_catalog._hermetic_as_written(%s)', null)
from pg_proc where pronamespace = 'pg_catalog'::regnamespace and proname in (
    'pg_get_expr', 'pg_get_constraintdef', 'pg_get_viewdef', 'pg_get_ruledef', 'pg_get_triggerdef',
    'pg_get_functiondef', 'pg_get_function_sqlbody', 'pg_get_function_arguments',
    'pg_get_function_arg_default');

-- Our drivers and migrations never send the keywords. This is for what other clients store.
create function information_schema._hermetic_as_tree(text) returns pg_node_tree
language internal strict as 'byteasend';

create function information_schema._hermetic_followed(stored pg_node_tree) returns pg_node_tree
language plpgsql strict set search_path = pg_catalog as $$
declare
    tree text := stored;
    node text[];
begin
    for node in select regexp_matches(tree,
        '(\{SQLVALUEFUNCTION :op ([0-8]) :type (\d+) :typmod (-?\d+) :location -?\d+\})', 'g')
    loop
        tree := replace(tree, node[1], format(
            '{FUNCEXPR :funcid %s :funcresulttype %s :funcretset false :funcvariadic false'
            ' :funcformat 0 :funccollid 0 :inputcollid 0 :args %s :location -1}',
            (select format('%I(%s)', name, case when op <> node[2]::int then 'integer' end)
             from information_schema._hermetic_keywords where op <= node[2]::int order by op desc limit 1
            )::regprocedure::oid,
            node[3],
            case when node[2] !~ '[2468]' then '<>' else format(
                '({CONST :consttype 23 :consttypmod -1 :constcollid 0 :constlen 4 :constbyval true'
                ' :constisnull false :location -1 :constvalue 4 [ %s 0 0 0 0 0 0 0 ]})', node[4]) end));
    end loop;
    return information_schema._hermetic_as_tree(tree);
end $$;

update pg_proc set prosqlbody = information_schema._hermetic_followed(prosqlbody)
where proname = 'age' and pronamespace = 'pg_catalog'::regnamespace;

create function information_schema._hermetic_follow() returns event_trigger
language plpgsql security definer set search_path = pg_catalog
set enable_seqscan = off set plan_cache_mode = force_generic_plan as $$
declare
    place record;
    touched oid[];
begin
    -- Migrations send these by the thousand, so they look at their own tables and those below only.
    if tg_tag in ('CREATE TABLE', 'ALTER TABLE', 'CREATE TRIGGER') then
        touched := array(
            with recursive family (rel) as (
                select case when classid = 'pg_trigger'::regclass
                    then (select tgrelid from pg_trigger where oid = objid) else objid end
                from pg_event_trigger_ddl_commands()
                union select inhrelid from family join pg_inherits on inhparent = rel
            ) select rel from family);
    end if;
    for place in
        with trees (catalog, id, field, tree, rel, version) as not materialized (
            select 'pg_attrdef', oid, 'adbin', adbin, adrelid, xmin from pg_attrdef
            union all select 'pg_constraint', oid, 'conbin', conbin, conrelid, xmin from pg_constraint
            union all select 'pg_rewrite', oid, 'ev_action', ev_action, ev_class, xmin from pg_rewrite
            union all select 'pg_rewrite', oid, 'ev_qual', ev_qual, ev_class, xmin from pg_rewrite
            union all select 'pg_policy', oid, 'polqual', polqual, polrelid, xmin from pg_policy
            union all select 'pg_policy', oid, 'polwithcheck', polwithcheck, polrelid, xmin from pg_policy
            union all select 'pg_trigger', oid, 'tgqual', tgqual, tgrelid, xmin from pg_trigger
            union all select 'pg_type', oid, 'typdefaultbin', typdefaultbin, 0::oid, xmin from pg_type
            union all select 'pg_proc', oid, 'prosqlbody', prosqlbody, 0::oid, xmin from pg_proc
            union all select 'pg_proc', oid, 'proargdefaults', proargdefaults, 0::oid, xmin from pg_proc
        ) select catalog, id, field, rel from (
            select * from trees where touched is null and id >= 16384
            union all select * from trees where touched is not null and rel = any(touched)
        ) recent
        where tree is not null
          and case when age(version) <= 0 then tree::text ~ 'SQLVALUEFUNCTION :op [0-8] ' end
    loop
        execute format('update %I set %2$I = information_schema._hermetic_followed(%2$I) where oid = %3$s',
            place.catalog, place.field, place.id);
        update pg_class set relname = relname where oid = place.rel;  -- Sessions then read it anew.
    end loop;
    perform information_schema._hermetic_wrap(p.oid, 'pg_catalog.gen_random_uuid()', 'u')
    from pg_proc p
    where tg_tag = 'CREATE EXTENSION' and proname in ('gen_random_uuid', 'uuid_generate_v4')
      and probin in ('$libdir/pgcrypto', '$libdir/uuid-ossp', 'pgcrypto', 'uuid-ossp');
end $$;

-- RANDOMNESS

-- The next number of the current scope's stream. nextval() would change the app's lastval().
-- There is none in a read-only transaction, or for the loser of a race, and chance then decides.
create function pg_catalog._hermetic_draw() returns bigint language plpgsql security definer as $$
declare
    draws constant regclass := 'information_schema._hermetic_draws';
begin
    if pg_catalog.current_setting('transaction_read_only') = 'on'
        or not pg_catalog.pg_try_advisory_lock({draw_lock}, 0)
    then
        return null;
    end if;
    return (array[pg_catalog.setval(draws, pg_catalog.pg_sequence_last_value(draws) + 1),
        pg_catalog.pg_advisory_unlock({draw_lock}, 0)::integer])[1];
exception when query_canceled then
    perform pg_catalog.pg_advisory_unlock({draw_lock}, 0) from pg_catalog.pg_locks
    where classid = {draw_lock} and pid = pg_catalog.pg_backend_pid();
    raise;
end $$;

select information_schema._hermetic_wrap('setseed(float8)', $$
    case when pg_catalog.set_config('hermetic_session.seeded_at',
        coalesce(pg_catalog._hermetic_draw(), 0)::text, false) is not null then %s end$$, 'u');

-- A session that calls setseed() itself keeps that sequence until its scope ends.
create function pg_catalog._hermetic_reseed() returns boolean language plpgsql as $$
declare
    draw constant bigint := pg_catalog._hermetic_draw();
    own constant bigint := nullif(pg_catalog.current_setting('hermetic_session.seeded_at', true), '');
begin
    return case when draw is null or draw - own between 0 and 4294967296 then true
        else pg_catalog._hermetic_real_setseed(
            pg_catalog.hashtextextended(draw::text collate "C", 0) / 9223372036854775808::float8
        )::text = '' end;
end $$;

select information_schema._hermetic_wrap(oid, 'case when pg_catalog._hermetic_reseed() then %s end', 'u')
from pg_proc where pronamespace = 'pg_catalog'::regnamespace and proname in ('random', 'random_normal');

create function pg_catalog._hermetic_uuid4(chance uuid) returns uuid language plpgsql as $$
declare
    bytes constant bytea := pg_catalog.sha256(pg_catalog.int8send(pg_catalog._hermetic_draw()));
begin
    return coalesce(pg_catalog.encode(pg_catalog.substr(
        set_byte(set_byte(bytes, 6, get_byte(bytes, 6) & 15 | 64), 8, get_byte(bytes, 8) & 63 | 128),
        1, 16), 'hex')::uuid, chance);
end $$;

-- The stream counts upward, so those of one frozen instant still sort in the order they were made.
create function pg_catalog._hermetic_uuid7(at timestamptz) returns uuid language plpgsql strict as $$
declare
    micros constant bigint := extract(epoch from at) * 1000000;
    draw constant bigint := coalesce(pg_catalog._hermetic_draw(),
        pg_catalog.uuid_hash_extended(pg_catalog._hermetic_real_gen_random_uuid(), 0));
begin
    return pg_catalog.encode(
        pg_catalog.int8send((micros / 1000 << 16) + 28672 + micros % 1000 * 4096 / 1000)
        || pg_catalog.int8send(draw & 4611686018427387903 | (1::bigint << 63)), 'hex')::uuid;
end $$;

select information_schema._hermetic_wrap(oid, case
    when proname <> 'uuidv7' then 'pg_catalog._hermetic_uuid4(%s)'
    when pronargs = 0 then 'pg_catalog._hermetic_uuid7(pg_catalog.clock_timestamp())'
    else 'pg_catalog._hermetic_uuid7(pg_catalog.clock_timestamp() + $1)' end, 'u')
from pg_proc
where pronamespace = 'pg_catalog'::regnamespace and proname in ('gen_random_uuid', 'uuidv4', 'uuidv7');

revoke all on function information_schema._hermetic_wrap, information_schema._hermetic_as_tree,
    information_schema._hermetic_followed from public;

-- As a member of a built-in extension, it is left out of dumps.
create event trigger _hermetic_follow on ddl_command_end when tag in (
    'CREATE TABLE', 'ALTER TABLE', 'CREATE FOREIGN TABLE', 'ALTER FOREIGN TABLE', 'CREATE VIEW',
    'ALTER VIEW', 'CREATE MATERIALIZED VIEW', 'CREATE RULE', 'CREATE POLICY', 'ALTER POLICY',
    'CREATE TRIGGER', 'CREATE DOMAIN', 'ALTER DOMAIN', 'CREATE FUNCTION', 'CREATE PROCEDURE',
    'CREATE EXTENSION', 'CREATE SCHEMA'
) execute function information_schema._hermetic_follow();
alter event trigger _hermetic_follow enable always;
alter extension plpgsql add event trigger _hermetic_follow;
