"""Users' files, URLs and frames, turned into clean bars."""
