# Lets every first call through, so that its receipt can be read.
version: 1
defaults: {on_overruled: report}
