"""Files in, typed tables out. `formats.py` lists the readers."""
