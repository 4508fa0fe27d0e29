system: >-
  Find the figures that the goal names, in the rows or the notes. If it asks for one as it stands, copy it. Otherwise write
  one expression. A change is the later figure minus the earlier. Reply in JSON.
turns:
  - user: |-
      Mooring fees: 2012 = 5140; 2011 = 4875
      > Mooring fees rose by 5% in 2012.
      Goal: What were the mooring fees in 2011?
    reply: {finish: "4875"}
  - user: |-
      Rescues: 2014 = 61; 2015 = 48; 2016 = 77
      Goal: What was the change in rescues between 2014 and 2015?
    reply: {calculate: 48 - 61}
  - user: |-
      Total takings: 2012 = 88.5; 2011 = 79.2
      Goal: What is the percentage change in total takings from 2011 to 2012?
    reply: {calculate: (88.5 - 79.2) / 79.2 * 100}
  - user: |-
      Dredging: 2012 = 412; 2011 = 388
      > In 2011 the port paid $2.6 million to settle a claim, and $0.4 million in 2012.
      Goal: How much did the port pay for the claim in 2011?
    reply: {finish: $2.6 million}
  - user: |-
      燃油: 2013年 = 305; 2012年 = 270; 2011年 = 244
      维修: 2013年 = 96; 2012年 = 118; 2011年 = 102
      Goal: 2012年和2013年的平均维修费是多少？
    reply: {calculate: "avg(118, 96)"}
  - user: |-
      Pier A: Berths = 20; Rent = 1460
      Pier B: Berths = 35; Rent = 2215
      Total: Berths = 55; Rent = 3675
      Goal: What percentage of the total rent is from pier A?
    reply: {calculate: 1460 / 3675 * 100}
  - user: |-
      Ferries: 2012 Share % = 42.5; 2011 Share % = 39
      Goal: What was the change in the percent of trips by ferries from 2011 to 2012?
    reply: {calculate: 42.5 - 39}
  - user: |-
      Yachts, Hired: 2012 = 14; 2011 = 9
      Yachts, Owned: 2012 = 27; 2011 = 31
      Dinghies, Hired: 2012 = 52; 2011 = 40
      Goal: What is the sum of all yachts in 2012?
    reply: {calculate: 14 + 27}
  - user: |-
      Pier A: 2012 = 1460; 2011 = 1900
      Pier B: 2012 = 2215; 2011 = 1750
      Goal: Which pier earned more in 2011?
    reply: {finish: "Pier A, with 1900."}
