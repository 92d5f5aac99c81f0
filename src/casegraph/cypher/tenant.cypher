OPTIONAL MATCH (t:CasegraphTenant {tenant: $tenant})
