"""Runs a host function on shapes alone, and so turns it into a plan of launches.

`program` is what the compiler hands over, and `plan` what a device carries out. `arguments` matches
a call with the `signature`, and `planner` goes from there to the plan: it has `arithmetic` compute
the numbers, `views` the memrefs, `schedule` record what reaches the device, and `arena` place the
temporaries. Nothing here needs NumPy, so the compiler can use it to find errors early.
"""
