"""Signs of a campaign that need no labels. Each is a function of ratings on 1..5, calibrated on those ratings."""
