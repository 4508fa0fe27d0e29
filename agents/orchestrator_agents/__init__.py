"""The agents: classifier, planner and executor, and the models behind them."""
