#include "importer/plan/views.h"

#include "common/db/quote.h"

/* Each dependent view, at its greatest distance from the table. */
#define DEPENDENTS                                                                                 \
    "WITH RECURSIVE reach(oid, depth) AS (SELECT base::oid, 0 UNION"                               \
    " SELECT r.ev_class, depth + 1 FROM reach JOIN pg_depend d ON d.refobjid = reach.oid"          \
    " AND d.refclassid = 'pg_class'::regclass AND d.classid = 'pg_rewrite'::regclass"              \
    " JOIN pg_rewrite r ON r.oid = d.objid WHERE r.ev_class <> reach.oid AND depth < 100)"         \
    " SELECT c.*, c.oid::regclass::text AS name, depth FROM pg_class c JOIN"                       \
    " (SELECT oid, max(depth) AS depth FROM reach WHERE depth > 0 GROUP BY oid) v USING (oid)"

#define GRANTEE "CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END"
#define GRANT_OPTION "CASE WHEN g.is_grantable THEN ' WITH GRANT OPTION' END"

static const char script[] =
    " v record; remake text[] := '{}'; drops text[] := '{}';"
    " step text; plain boolean := true;"
    " BEGIN"
    " BEGIN EXECUTE alteration; RETURN; EXCEPTION WHEN feature_not_supported THEN NULL; END;"
    " FOR v IN " DEPENDENTS " ORDER BY depth LOOP"
    "  plain := plain AND v.relkind = 'v' AND NOT v.relhastriggers"
    "   AND (SELECT count(*) FROM pg_rewrite WHERE ev_class = v.oid) = 1"
    "   AND NOT EXISTS (SELECT FROM pg_attrdef WHERE adrelid = v.oid);"
    "  drops := format('DROP VIEW %s', v.name) || drops;"
    "  remake := remake || format('CREATE VIEW %s %s AS %s', v.name,"
    "    'WITH (' || array_to_string(v.reloptions, ',') || ')', pg_get_viewdef(v.oid))"
    "   || format('ALTER VIEW %s OWNER TO %s', v.name, v.relowner::regrole)"
    /* Default privileges would give the new view what its forerunner may have been denied. */
    "   || format('REVOKE ALL ON %s FROM %s', v.name, (SELECT string_agg(DISTINCT " GRANTEE ", ',')"
    "    FROM (SELECT (aclexplode(defaclacl)).grantee FROM pg_default_acl UNION SELECT v.relowner) "
    "g))"
    "   || format('COMMENT ON VIEW %s IS %L', v.name, obj_description(v.oid, 'pg_class'))"
    "   || ARRAY(SELECT format('GRANT %s ON %s TO %s%s', g.privilege_type, v.name, " GRANTEE
    ", " GRANT_OPTION ") FROM aclexplode(coalesce(v.relacl, acldefault('r', v.relowner))) g)"
    "   || ARRAY(SELECT format('GRANT %s (%I) ON %s TO %s%s', g.privilege_type, attname, "
    "v.name, " GRANTEE ", " GRANT_OPTION
    ") FROM pg_attribute, aclexplode(attacl) g WHERE attrelid = v.oid)"
    "   || ARRAY(SELECT format('COMMENT ON COLUMN %s.%I IS %L', v.name, attname,"
    "    col_description(v.oid, attnum)) FROM pg_attribute WHERE attrelid = v.oid);"
    " END LOOP;"
    " FOREACH step IN ARRAY CASE WHEN plain THEN drops || alteration || remake"
    "  ELSE ARRAY[alteration] END LOOP EXECUTE step; END LOOP;"
    " END";

void plan_around_views(Plan *plan, const Table *table, const char *alteration)
{
    if (!table->has_views) {
        plan_add(plan, "%s", alteration);
        return;
    }
    const char *body = plan_text(plan, "DECLARE base regclass := %s; alteration text := %s;%s",
                                 plan_own(plan, sql_literal(ENGINE_POSTGRES, table->sql)),
                                 plan_own(plan, sql_literal(ENGINE_POSTGRES, alteration)), script);
    plan_add(plan, "DO %s", plan_own(plan, sql_literal(ENGINE_POSTGRES, body)));
}
