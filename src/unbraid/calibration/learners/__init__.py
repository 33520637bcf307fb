"""Each learner makes one kind of front end from labelled captures."""
