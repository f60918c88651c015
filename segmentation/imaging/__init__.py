"""From a file as people save it to upright pixels."""
