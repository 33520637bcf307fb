"""What stands between captures and the codec. `base.py` says what every front end does."""
