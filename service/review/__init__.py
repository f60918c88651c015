"""`coinseg review`: the page, over a results folder."""
