// SPDX-License-Identifier: MIT
#include "mad_layouts.h"

static const struct name node_types[] = {
	{ 1, "CA" },
	{ 2, "switch" },
	{ 3, "router" },
	{ 0 },
};

static const struct name port_states[] = {
	{ 1, "DOWN" }, { 2, "INIT" }, { 3, "ARMED" }, { 4, "ACTIVE" }, { 0 },
};

static const struct name sm_states[] = {
	{ 0, "NOT_ACTIVE" }, { 1, "DISCOVERING" }, { 2, "STANDBY" }, { 3, "MASTER" }, { 0 },
};

static const struct name join_states[] = {
	{ 1, "FULL_MEMBER" },
	{ 2, "NON_MEMBER" },
	{ 4, "SEND_ONLY_NON_MEMBER" },
	{ 8, "SEND_ONLY_FULL_MEMBER" },
	{ 0 },
};

static const struct name rmpp_types[] = {
	{ 1, "DATA" }, { 2, "ACK" }, { 3, "STOP" }, { 4, "ABORT" }, { 0 },
};

static const struct name rmpp_flags[] = {
	{ 1, "ACTIVE" },
	{ 2, "FIRST" },
	{ 4, "LAST" },
	{ 0 },
};

/* Subnet management, 14.2. */

const struct field smp_header[] = {
	{ "m_key", 24, 0, 64, FIELD_HEX },
	{ 0 },
};

const struct field directed_smp_header[] = {
	{ "returning", 4, 0, 1, FIELD_DECIMAL },
	{ "hop_pointer", 6, 0, 8, FIELD_DECIMAL },
	{ "hop_count", 7, 0, 8, FIELD_DECIMAL },
	{ "m_key", 24, 0, 64, FIELD_HEX },
	{ "dr_slid", 32, 0, 16, FIELD_DECIMAL },
	{ "dr_dlid", 34, 0, 16, FIELD_DECIMAL },
	{ 0 },
};

static const struct field node_description[] = {
	{ "description", 0, 0, 512, FIELD_TEXT, FIELD_KEY },
	{ 0 },
};

static const struct field node_info[] = {
	{ "node_type", 2, 0, 8, FIELD_NAMED, FIELD_KEY, node_types },
	{ "ports", 3, 0, 8, FIELD_DECIMAL },
	{ "system_guid", 4, 0, 64, FIELD_HEX },
	{ "node_guid", 12, 0, 64, FIELD_HEX, FIELD_KEY },
	{ "port_guid", 20, 0, 64, FIELD_HEX },
	{ "partition_cap", 28, 0, 16, FIELD_DECIMAL },
	{ "device_id", 30, 0, 16, FIELD_HEX },
	{ "revision", 32, 0, 32, FIELD_HEX },
	{ "local_port", 36, 0, 8, FIELD_DECIMAL, FIELD_KEY },
	{ "vendor_id", 37, 0, 24, FIELD_HEX },
	{ 0 },
};

static const struct field port_info[] = {
	{ "gid_prefix", 8, 0, 64, FIELD_HEX },
	{ "lid", 16, 0, 16, FIELD_DECIMAL, FIELD_KEY },
	{ "sm_lid", 18, 0, 16, FIELD_DECIMAL },
	{ "capabilities", 20, 0, 32, FIELD_HEX },
	{ "local_port", 28, 0, 8, FIELD_DECIMAL },
	{ "link_width_active", 31, 0, 8, FIELD_DECIMAL },
	{ "port_state", 32, 4, 4, FIELD_NAMED, FIELD_KEY, port_states },
	{ "physical_state", 33, 0, 4, FIELD_DECIMAL },
	{ "lmc", 34, 5, 3, FIELD_DECIMAL },
	{ "link_speed_active", 35, 0, 4, FIELD_DECIMAL },
	{ "neighbor_mtu", 36, 0, 4, FIELD_MTU },
	{ 0 },
};

static const struct field sm_info[] = {
	{ "guid", 0, 0, 64, FIELD_HEX, FIELD_KEY },
	{ "sm_key", 8, 0, 64, FIELD_HEX },
	{ "activity_count", 16, 0, 32, FIELD_DECIMAL },
	{ "priority", 20, 0, 4, FIELD_DECIMAL },
	{ "sm_state", 20, 4, 4, FIELD_NAMED, FIELD_KEY, sm_states },
	{ 0 },
};

const struct attribute smp_attributes[] = {
	{ 0x0010, "NodeDescription", node_description },
	{ 0x0011, "NodeInfo", node_info },
	{ 0x0012, "SwitchInfo" },
	{ 0x0014, "GUIDInfo" },
	{ 0x0015, "PortInfo", port_info },
	{ 0x0016, "P_KeyTable" },
	{ 0x0017, "SLtoVLMappingTable" },
	{ 0x0018, "VLArbitrationTable" },
	{ 0x0019, "LinearForwardingTable" },
	{ 0x001a, "RandomForwardingTable" },
	{ 0x001b, "MulticastForwardingTable" },
	{ 0x0020, "SMInfo", sm_info },
	{ 0x0030, "VendorDiag" },
	{ 0x0031, "LedInfo" },
	{ 0 },
};

/* Subnet administration, 15.2. */

const struct field sa_header[] = {
	{ "rmpp_type", 25, 0, 8, FIELD_NAMED, FIELD_KEY_IF_SET, rmpp_types },
	{ "rmpp_flags", 26, 5, 3, FIELD_FLAGS, FIELD_DETAIL, rmpp_flags },
	{ "rmpp_status", 27, 0, 8, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "rmpp_segment", 28, 0, 32, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "rmpp_length", 32, 0, 32, FIELD_DECIMAL },
	{ "sm_key", 36, 0, 64, FIELD_HEX },
	{ "attribute_offset", 44, 0, 16, FIELD_DECIMAL },
	{ "component_mask", 48, 0, 64, FIELD_HEX },
	{ 0 },
};

static const struct field node_record[] = {
	{ "lid", 0, 0, 16, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "node_type", 6, 0, 8, FIELD_NAMED, FIELD_DETAIL, node_types },
	{ "ports", 7, 0, 8, FIELD_DECIMAL },
	{ "node_guid", 16, 0, 64, FIELD_HEX, FIELD_KEY_IF_SET },
	{ "port_guid", 24, 0, 64, FIELD_HEX },
	{ "description", 44, 0, 512, FIELD_TEXT, FIELD_KEY_IF_SET },
	{ 0 },
};

static const struct field path_record[] = {
	{ "service_id", 0, 0, 64, FIELD_HEX },
	{ "dgid", 8, 0, 128, FIELD_GID, FIELD_KEY_IF_SET },
	{ "sgid", 24, 0, 128, FIELD_GID, FIELD_KEY_IF_SET },
	{ "dlid", 40, 0, 16, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "slid", 42, 0, 16, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "flow_label", 44, 4, 20, FIELD_HEX },
	{ "hop_limit", 47, 0, 8, FIELD_DECIMAL },
	{ "traffic_class", 48, 0, 8, FIELD_DECIMAL },
	{ "reversible", 49, 0, 1, FIELD_DECIMAL },
	{ "paths", 49, 1, 7, FIELD_DECIMAL },
	{ "pkey", 50, 0, 16, FIELD_HEX },
	{ "qos_class", 52, 0, 12, FIELD_DECIMAL },
	{ "sl", 53, 4, 4, FIELD_DECIMAL },
	{ "mtu_selector", 54, 0, 2, FIELD_DECIMAL },
	{ "mtu", 54, 2, 6, FIELD_MTU, FIELD_KEY_IF_SET },
	{ "rate_selector", 55, 0, 2, FIELD_DECIMAL },
	{ "rate", 55, 2, 6, FIELD_DECIMAL },
	{ "lifetime_selector", 56, 0, 2, FIELD_DECIMAL },
	{ "lifetime", 56, 2, 6, FIELD_DECIMAL },
	{ "preference", 57, 0, 8, FIELD_DECIMAL },
	{ 0 },
};

static const struct field multicast_member_record[] = {
	{ "mgid", 0, 0, 128, FIELD_GID, FIELD_KEY_IF_SET },
	{ "port_gid", 16, 0, 128, FIELD_GID, FIELD_KEY_IF_SET },
	{ "qkey", 32, 0, 32, FIELD_HEX, FIELD_KEY_IF_SET },
	{ "mlid", 36, 0, 16, FIELD_HEX, FIELD_KEY_IF_SET },
	{ "mtu_selector", 38, 0, 2, FIELD_DECIMAL },
	{ "mtu", 38, 2, 6, FIELD_MTU },
	{ "traffic_class", 39, 0, 8, FIELD_DECIMAL },
	{ "pkey", 40, 0, 16, FIELD_HEX },
	{ "rate_selector", 42, 0, 2, FIELD_DECIMAL },
	{ "rate", 42, 2, 6, FIELD_DECIMAL },
	{ "lifetime_selector", 43, 0, 2, FIELD_DECIMAL },
	{ "lifetime", 43, 2, 6, FIELD_DECIMAL },
	{ "sl", 44, 0, 4, FIELD_DECIMAL },
	{ "flow_label", 44, 4, 20, FIELD_HEX },
	{ "hop_limit", 47, 0, 8, FIELD_DECIMAL },
	{ "scope", 48, 0, 4, FIELD_DECIMAL },
	{ "join_state", 48, 4, 4, FIELD_FLAGS, FIELD_KEY_IF_SET, join_states },
	{ "proxy_join", 49, 0, 1, FIELD_DECIMAL },
	{ 0 },
};

const struct attribute sa_attributes[] = {
	{ 0x0011, "NodeRecord", node_record },
	{ 0x0012, "PortInfoRecord" },
	{ 0x0013, "SLtoVLMappingTableRecord" },
	{ 0x0014, "SwitchInfoRecord" },
	{ 0x0015, "LinearForwardingTableRecord" },
	{ 0x0016, "RandomForwardingTableRecord" },
	{ 0x0017, "MulticastForwardingTableRecord" },
	{ 0x0018, "SMInfoRecord" },
	{ 0x0020, "LinkRecord" },
	{ 0x0030, "GUIDInfoRecord" },
	{ 0x0031, "ServiceRecord" },
	{ 0x0033, "P_KeyTableRecord" },
	{ 0x0035, "PathRecord", path_record },
	{ 0x0036, "VLArbitrationTableRecord" },
	{ 0x0038, "MCMemberRecord", multicast_member_record },
	{ 0x0039, "TraceRecord" },
	{ 0x003a, "MultiPathRecord" },
	{ 0x003b, "ServiceAssociationRecord" },
	{ 0x00f3, "InformInfoRecord" },
	{ 0 },
};

/* Performance management, 16.1. Data is counted in words of four bytes. */

static const struct field port_counters[] = {
	{ "port", 1, 0, 8, FIELD_DECIMAL, FIELD_KEY },
	{ "counter_select", 2, 0, 16, FIELD_HEX },
	{ "symbol_errors", 4, 0, 16, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "link_error_recoveries", 6, 0, 8, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "link_downed", 7, 0, 8, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "rcv_errors", 8, 0, 16, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "rcv_remote_physical_errors", 10, 0, 16, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "rcv_switch_relay_errors", 12, 0, 16, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "xmit_discards", 14, 0, 16, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "xmit_constraint_errors", 16, 0, 8, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "rcv_constraint_errors", 17, 0, 8, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "link_integrity_errors", 19, 0, 4, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "buffer_overruns", 19, 4, 4, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "vl15_dropped", 22, 0, 16, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "xmit_data", 24, 0, 32, FIELD_DECIMAL },
	{ "rcv_data", 28, 0, 32, FIELD_DECIMAL },
	{ "xmit_packets", 32, 0, 32, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "rcv_packets", 36, 0, 32, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "xmit_wait", 40, 0, 32, FIELD_DECIMAL },
	{ 0 },
};

static const struct field port_counters_extended[] = {
	{ "port", 1, 0, 8, FIELD_DECIMAL, FIELD_KEY },
	{ "counter_select", 2, 0, 16, FIELD_HEX },
	{ "xmit_data", 8, 0, 64, FIELD_DECIMAL },
	{ "rcv_data", 16, 0, 64, FIELD_DECIMAL },
	{ "xmit_packets", 24, 0, 64, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "rcv_packets", 32, 0, 64, FIELD_DECIMAL, FIELD_KEY_IF_SET },
	{ "unicast_xmit_packets", 40, 0, 64, FIELD_DECIMAL },
	{ "unicast_rcv_packets", 48, 0, 64, FIELD_DECIMAL },
	{ "multicast_xmit_packets", 56, 0, 64, FIELD_DECIMAL },
	{ "multicast_rcv_packets", 64, 0, 64, FIELD_DECIMAL },
	{ 0 },
};

const struct attribute perf_attributes[] = {
	{ 0x0010, "PortSamplesControl" },
	{ 0x0011, "PortSamplesResult" },
	{ 0x0012, "PortCounters", port_counters },
	{ 0x0015, "PortRcvErrorDetails" },
	{ 0x0016, "PortXmitDiscardDetails" },
	{ 0x001d, "PortCountersExtended", port_counters_extended },
	{ 0x001e, "PortSamplesResultExtended" },
	{ 0 },
};

/* Every class, 13.4.8. */

static const struct field notice[] = {
	{ "generic", 0, 0, 1, FIELD_DECIMAL },
	{ "notice_type", 0, 1, 7, FIELD_DECIMAL },
	{ "producer", 1, 0, 24, FIELD_DECIMAL },
	{ "trap", 4, 0, 16, FIELD_DECIMAL, FIELD_KEY },
	{ "issuer_lid", 6, 0, 16, FIELD_DECIMAL, FIELD_KEY },
	{ 0 },
};

const struct attribute common_attributes[] = {
	{ 0x0001, "ClassPortInfo" },
	{ 0x0002, "Notice", notice },
	{ 0x0003, "InformInfo" },
	{ 0 },
};
