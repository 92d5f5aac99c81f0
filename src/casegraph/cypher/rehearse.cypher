// Each kind of write, on nodes that the same statement removes.
CREATE (t:CasegraphTenant {tenant: 'doctor-' + randomUUID()})
SET t.seq = 0
DELETE t
