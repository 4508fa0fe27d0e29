"""Other frameworks' agents, on the same sets, model, engine and capabilities as the product."""
