-- A row for each column. `derived` tables hold another's rows: views, and full-text indexes with their parts.
SELECT t.name AS "table", '' AS about, t.type <> 'table' AS derived, c.name, '' AS comment, c.type,
    CASE WHEN c.pk THEN MAX(c.pk) OVER (PARTITION BY t.name) ELSE 0 END AS key_size,
    f."table" AS target, f."to" AS target_column
FROM pragma_table_list t
JOIN pragma_table_xinfo(t.name) c ON c.hidden <> 1
LEFT JOIN pragma_foreign_key_list(t.name) f
    ON f."from" = c.name AND f.id NOT IN (SELECT id FROM pragma_foreign_key_list(t.name) WHERE seq > 0)
-- A view of a table that is gone has no columns, and would fail the whole list.
WHERE t.schema = :schema AND t.name NOT LIKE 'sqlite\_%' ESCAPE '\' AND t.ncol > 0
ORDER BY derived, t.name, c.cid
