"""Delivery under faults: the real SDK and the host model, in one process, on a fake clock.

A seed chooses a world and a list of steps. The SDK is a black box, judged by what reaches agents
and hooks: for safety as each agent starts, and for progress once the faults have stopped.

    plan         what a seed chooses
    machine      the clock, the ledger, and processes that are killed or cut off
    connections  SQLite's, kept open for speed
    wires        a process, as the host or the SDK starts one
    extension    the source, and the author's code
    hosts        a host, one step at a time
    events       kills of hosts, edits, upgrades, and changes of the source and the clock
    commands     the operator's
    world        the steps, and the calm after them
    history      what has happened to each item
    records      which tables must share a record of keys
    safety       why a key may run again, and the rules that always hold
    progress     what is still due
    search       running a plan, and cutting a failing one down to the steps that matter
"""
