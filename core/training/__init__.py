"""Training synthesizability models. Each recipe fills a folder, which then loads as a predictor."""
