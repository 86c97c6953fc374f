"""`curupira-sdk host`: the real host, with a stand-in before each agent that notes how it ends."""
