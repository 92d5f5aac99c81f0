OPTIONAL MATCH (t:CasegraphTenant {tenant: $given.tenant})
