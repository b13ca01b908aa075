"""The contracts: models of everything that expc reads from users or stores."""
