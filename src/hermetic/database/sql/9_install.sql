-- Switch it all on. Everything that exists by now is epoch 0, which is never undone.

do $$
declare
    routine text;
    setting text;
begin
    foreach routine in array '{capture_row, capture_truncate, capture_ddl}'::text[] loop
        foreach setting in array '{pinned}'::text[] loop
            execute format('alter function hermetic.%s set %s from current', routine, setting);
        end loop;
    end loop;
    for routine in
        select oid::regprocedure from pg_proc
        where pronamespace = 'information_schema'::regnamespace and proname ~ '^_hermetic_'
    loop
        execute format('revoke all on function %s from public', routine);
    end loop;
end $$;
grant execute on function hermetic.setval, hermetic.note_unused to public;

-- As members of a built-in extension, these are left out of dumps.
create event trigger _hermetic_ddl on ddl_command_end execute function hermetic.capture_ddl();
create event trigger _hermetic_drop on sql_drop execute function hermetic.capture_ddl();
alter event trigger _hermetic_ddl enable always;
alter event trigger _hermetic_drop enable always;
alter extension plpgsql add event trigger _hermetic_ddl;
alter extension plpgsql add event trigger _hermetic_drop;

select hermetic.open(0);
select hermetic.accept_schema(0);
