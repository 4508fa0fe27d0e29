system: Fill in the answer from the goal and from what is known. Reply in JSON.
turns: []
