"""How the runs that a server accepts get driven, in its own process or on workers."""
