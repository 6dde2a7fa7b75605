# @package _global_
# The four edge maps behind BE and WS.
study: {name: feature_maps, maps: edges, photograph: coffee}
