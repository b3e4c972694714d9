"""R torch: the R packages, lantern (R torch's C++ binding), and the one libtorch that lantern was built against.

Read plan.py first. Packages are listed in an order in which they can be installed. R is never run on this host.
"""
