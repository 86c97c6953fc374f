"""Delivery under faults: the real SDK and the host model, in one process, on a fake clock.

A seed chooses a world and a list of steps. The SDK is a black box, judged by what reaches agents,
hooks and an operator: for safety as each agent starts, and for progress once the faults have
stopped.

The world:

    plan         what a seed chooses
    machine      the clock, the ledger, and processes that are killed or cut off
    system       the table of processes, in which the SDK finds its host
    connections  SQLite's, kept open for speed
    hangs        `timeout=`, on the fake clock
    wires        a process, as the host or the SDK starts one
    extension    the source, and the author's code
    launcher     the notes that it leaves
    bare         what a host with no launcher leaves
    settings     a settings file, and the answers to what `validate` refuses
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
    safety       locks, limits, skips, pauses and deaths
    leases       an agent that is seen to be at work, or to have gone
    verdicts     when the bare host's are taken, and which tasks are `finished`
    breakers     what may start while a breaker is open
    owners       under whose prompt a task may run
    told         what `on_finished` hears
    answers      what `tasks why` says, and which task runs next
    problems     what `status` lists, and what it must not
    progress     what is still due

And around both:

    search       running a plan, and cutting a failing one down to the steps that matter
    mutations    faults that the quick seeds must find
"""
