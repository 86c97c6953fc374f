"""Delivery under faults: the real SDK and the host model, in one process, on a fake clock.

A seed chooses a world and a list of steps. The SDK is a black box, judged by what reaches agents,
hooks and an operator: for safety as each agent starts, and for progress once the faults have
stopped.

The world:

    plan         what a seed chooses
    sdks         the present SDK, and the released ones
    machine      the clock, the ledger, and processes that are killed or cut off
    connections  SQLite's, kept open for speed
    hangs        `timeout=`, on the fake clock
    wires        a process, as the host or the SDK starts one
    extension    the source, and the author's code
    launcher     the notes that it leaves
    hosts        a host, one step at a time
    terminal     where an operator runs a command
    events       kills of hosts, edits, upgrades, and changes of the source and the clock
    commands     the operator's
    world        the steps
    calm         what follows them

The judges:

    history      what has happened to each item
    records      which automations must share a scope
    surprises    no exception that nobody meant
    repeats      why a key may run again
    safety       locks, limits, skips and deaths
    breakers     what may start while a breaker is open
    owners       under whose prompt a task may run
    told         what `on_finished` hears
    answers      what `tasks why` says
    problems     what `status` lists, and what it must not
    progress     what is still due

And around both:

    search       running a plan, and cutting a failing one down to the steps that matter
    mutations    faults that the quick seeds must find
"""
