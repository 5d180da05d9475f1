SELECT symbol, fold, ts, horizon, predicted_close, predicted, actual
FROM predictions
WHERE candidate = $candidate AND symbol IN $symbols AND fold IN $folds AND horizon IN $horizons
    AND isfinite(actual - predicted)
