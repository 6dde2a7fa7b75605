# add_feature=two-rings
thin-ring: {name: colour-contrast, margin: 0.1}
thick-ring: {name: colour-contrast, margin: 0.5}
