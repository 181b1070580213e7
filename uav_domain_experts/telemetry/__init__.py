"""Messages become samples on a timeline, which answers: what was the state at time t?"""
