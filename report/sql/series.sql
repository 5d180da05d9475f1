SELECT symbol, ts, close FROM _series WHERE symbol IN $symbols AND len(ts) > 0
