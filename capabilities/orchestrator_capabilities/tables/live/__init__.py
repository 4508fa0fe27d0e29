"""`NAME_sql`, over a database that the configuration names. Drivers are imported only when it is first used."""
