-- The settings that row security or a function reads, and that the app must set for each request.
select distinct found[1]
from (
    select pg_get_expr(polqual, polrelid) from pg_policy
    union all
    select prosrc from pg_proc
    where pronamespace::regnamespace::text !~ '^pg_|^information_schema$|^_*hermetic'
) written(source), regexp_matches(source, 'current_setting\(''([a-z_]\w*\.[a-z_]\w*)''', 'gi') found
where current_setting(found[1], true) is null and found[1] !~ '^hermetic'
