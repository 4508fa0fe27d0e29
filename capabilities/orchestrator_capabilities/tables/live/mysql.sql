-- A row for each column that the user may read. `derived` tables hold another's rows.
SELECT t.table_name AS `table`, IF(t.table_type = 'VIEW', '', t.table_comment) AS about, t.table_type = 'VIEW' AS derived,
    c.column_name AS name, c.column_comment AS comment, c.column_type AS type,
    IF(c.column_key = 'PRI', SUM(c.column_key = 'PRI') OVER (PARTITION BY t.table_name), 0) AS key_size,
    f.target, f.target_column
FROM information_schema.tables t
JOIN information_schema.columns c ON c.table_name = t.table_name AND c.table_schema = :schema
LEFT JOIN (
    SELECT table_name AS owner, MIN(column_name) AS name, MIN(referenced_table_name) AS target,
        MIN(referenced_column_name) AS target_column
    FROM information_schema.key_column_usage
    WHERE table_schema = :schema AND referenced_table_schema = :schema
    GROUP BY table_name, constraint_name
    HAVING COUNT(*) = 1
) f ON f.owner = t.table_name AND f.name = c.column_name
WHERE t.table_schema = :schema AND c.privileges LIKE '%select%'
ORDER BY derived, t.table_name, c.ordinal_position
