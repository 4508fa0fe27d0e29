-- A row for each column that the role may read. `derived` tables hold another's rows: views, partitions and heirs.
SELECT t.relname AS "table", obj_description(t.oid, 'pg_class') AS about,
    t.relkind IN ('v', 'm') OR t.oid IN (SELECT inhrelid FROM pg_inherits) AS derived,
    c.attname AS name, col_description(t.oid, c.attnum) AS comment,
    CASE WHEN y.typcategory IN ('S', 'E') THEN 'text' ELSE format_type(c.atttypid, c.atttypmod) END AS type,
    CASE WHEN c.attnum = ANY (p.conkey) THEN cardinality(p.conkey) ELSE 0 END AS key_size,
    f.target, f.target_column
FROM pg_class t
JOIN pg_namespace n ON n.oid = t.relnamespace
JOIN pg_attribute c ON c.attrelid = t.oid AND c.attnum > 0 AND NOT c.attisdropped
JOIN pg_type y ON y.oid = c.atttypid
LEFT JOIN pg_constraint p ON p.conrelid = t.oid AND p.contype = 'p'
LEFT JOIN LATERAL (
    SELECT o.relname AS target, k.attname AS target_column
    FROM pg_constraint f
    JOIN pg_class o ON o.oid = f.confrelid AND o.relnamespace = t.relnamespace AND NOT o.relispartition
    JOIN pg_attribute k ON k.attrelid = o.oid AND k.attnum = f.confkey[1]
    WHERE f.conrelid = t.oid AND f.conkey = ARRAY[c.attnum]
    LIMIT 1
) f ON true
WHERE n.nspname = :schema AND t.relkind IN ('r', 'p', 'f', 'v', 'm') AND has_column_privilege(t.oid, c.attnum, 'SELECT')
ORDER BY derived, t.relname, c.attnum
