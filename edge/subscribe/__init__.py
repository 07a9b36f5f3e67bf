"""The subscriber's side, for `watch`, `send`, `check` and `fleet`."""
