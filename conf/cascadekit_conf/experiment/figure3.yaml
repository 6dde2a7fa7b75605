# @package _global_
# The superpixels behind SS, and the boundary map behind BI.
study: {name: feature_maps, maps: boundaries, photograph: coffee}
