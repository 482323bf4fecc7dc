# Eight unlike validators on a made-up, asymmetric table, small enough for one machine.
# Run it locally and with `--backend sim` to check the one against the other.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata: {name: local-check}
spec:
  committee:
    members:
      - {name: frankfurt-1, stake: 30, site: Frankfurt, cpu: 2, bandwidth: 200Mbit}
      - {name: frankfurt-2, stake: 10, site: Frankfurt, cpu: 500m, bandwidth: 50Mbit}
      - {name: new-york-1, stake: 25, site: New York, cpu: 1, bandwidth: 200Mbit}
      - {name: new-york-2, stake: 8, site: New York, cpu: 250m, bandwidth: 20Mbit}
      - {name: tokyo-1, stake: 20, site: Tōkyō, cpu: 1, bandwidth: 100Mbit}
      - {name: tokyo-2, stake: 6, site: Tōkyō, cpu: 500m, bandwidth: 50Mbit}
      - {name: sao-paulo, stake: 12, site: São Paulo, cpu: 500m, bandwidth: 20Mbit}
      - {name: sydney, stake: 5, site: Sydney, cpu: 250m, bandwidth: 10Mbit}
  network:
    roundTrips: |
      ,Frankfurt,New York,Tōkyō,São Paulo,Sydney
      Frankfurt,12,80,220,190,260
      New York,110,16,150,110,200
      Tōkyō,270,190,10,250,110
      São Paulo,230,150,290,8,300
      Sydney,320,240,150,340,8
  load: {rate: 1000}
  warmup: 5s
  duration: 20s
  repeats: 3
