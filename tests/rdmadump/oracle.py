# SPDX-License-Identifier: MIT
"""Compares rdmadump's fields with tshark's. Also a program: oracle.py CAPTURE..."""

import ipaddress
import sys

from rdmadump.helpers import rows, tshark


def pairs(prefix, text):
    """Each word is "ours=theirs", or a name that both use."""
    return {word.split("=")[0]: prefix + word.split("=")[-1] for word in text.split()}


PACKET = {
    **pairs("infiniband.", """opcode=bth.opcode dest_qp=bth.destqp psn=bth.psn pkey=bth.p_key
        pad=bth.padcnt ack_request=bth.a solicited=bth.se slid=lrh.slid dlid=lrh.dlid sl=lrh.sl
        vl=lrh.vl qkey=deth.q_key src_qp=deth.srcqp addr=reth.va rkey=reth.r_key
        dma_length=reth.dmalen syndrome=aeth.syndrome msn=aeth.msn swap=atomiceth.swapdt
        compare=atomiceth.cmpdt original=atomicacketh.origremdt"""),
    **pairs("iwarp_", """rdmap_opcode=rdma.opcode segment_length=mpa.ulpdulength queue=ddp.qn
        last=ddp.last_flag message_offset=ddp.mo read_length=rdma.rdmardsz
        sink_stag=rdma.sinkstag sink_offset=rdma.sinkto"""),
    "time": "frame.time_epoch",
}
MAD = pairs("infiniband.mad.", """class=mgmtclass method tid=transactionid attribute=attributeid
    modifier=attributemodifier""")
RECORDS = {
    "REQ": pairs("infiniband.cm.req.", """service_id=serviceid ca_guid=localcaguid qkey=localqkey
        local_qp=localqpn responder_resources=responderres initiator_depth=initdepth
        remote_response_timeout=remoteresptout transport=transpsvctype starting_psn=startpsn
        local_response_timeout=localresptout retry_count=retrcount pkey rnr_retry_count=rnrretrcount
        max_cm_retries=maxcmretr srq local_lid=prim_locallid remote_lid=prim_remotelid
        local_gid=prim_localgid traffic_class=prim_tfcclass hop_limit=prim_hoplim sl=prim_sl
        ack_timeout=prim_localacktout alt_remote_gid=alt_remotegid alt_sl src=ip_cm.sip4
        dest=ip_cm.dip4 src_port=ip_cm.sport dest_port=serviceid.dport"""),
    "REP": pairs("infiniband.cm.rep.", """remote_id=remotecommid qkey=localqkey local_qp=localqpn
        starting_psn=startpsn responder_resources=respres initiator_depth=initdepth srq
        target_ack_delay=tgtackdelay rnr_retry_count=rnrretrcount ca_guid=localcaguid"""),
    "REJ": pairs("infiniband.cm.rej.", "local_id=localcommid reason answers=msgrej"),
    "RTU": pairs("infiniband.cm.rtu.", "local_id=localcommid remote_id=remotecommid"),
    "DREQ": pairs("infiniband.cm.", "local_id=dreq.localcommid remote_qp=req.remoteqpneecn"),
    "PathRecord": pairs("infiniband.pathrecord.", """dgid sgid dlid slid hop_limit=hoplimit
        traffic_class=tclass pkey=p_key sl rate lifetime=packetlifetime preference"""),
    "MCMemberRecord": pairs("infiniband.mcmemberrecord.", """mgid port_gid=portgid qkey=q_key mlid
        traffic_class=tclass pkey=p_key rate sl flow_label=flowlabel hop_limit=hoplimit scope
        join_state=joinstate"""),
    "PortCounters": pairs("infiniband.portcounters.", """port=portselect rcv_errors=portrcverrors
        symbol_errors=symbolerrorcounter link_downed=linkdownedcounter vl15_dropped=vl15dropped
        xmit_discards=portxmitdiscards xmit_data=portxmitdata rcv_packets=portrcvpkts"""),
    "PortCountersExtended": pairs("infiniband.portcounters_ext.", """xmit_data=portxmitdata
        rcv_packets=portrcvpkts multicast_rcv_packets=portmulticastrcvpkts"""),
    "NodeInfo": pairs("infiniband.nodeinfo.", """node_guid=nodeguid ports=numports
        device_id=deviceid local_port=localportnum vendor_id=vendorid"""),
    "PortInfo": pairs("infiniband.portinfo.", """lid sm_lid=mastersmlid port_state=portstate lmc
        link_speed_active=linkspeedactive"""),
    "SMInfo": pairs("infiniband.sminfo.", "guid activity_count=actcount sm_state=smstate priority"),
}


def value(text):
    if not isinstance(text, str):
        return text
    if len(text) == 32 and text.isalnum():
        return ipaddress.ip_address(bytes.fromhex(text))
    if ":" in text or text.count(".") == 3:
        address = ipaddress.ip_address(text)
        return getattr(address, "ipv4_mapped", None) or address
    # From 4.2 on, tshark writes a flag as a word.
    return text if "." in text else int({"False": "0", "True": "1"}.get(text, text), 0)


def compare(path):
    """Asserts that both agree, and returns the tshark fields that were compared."""
    tables = [PACKET, MAD, *RECORDS.values()]
    frames = tshark(path, *{field for table in tables for field in table.values()})
    ours = {row["frame"]: row for row in reversed(rows("-r", path))}
    compared = set()
    for number, theirs in enumerate(frames, 1):
        if PACKET["opcode"] not in theirs and PACKET["rdmap_opcode"] not in theirs:
            continue
        row = ours[number]
        mad = row.get("mad", {})
        checks = [({"swap": row.get("add"), "compare": None, **row}, PACKET), (mad, MAD)]
        checks += [(record, RECORDS.get(mad["attribute_name"], {}))
                   for record in mad.get("records", [])[:1]]
        for found, table in checks:
            for key, field in table.items():
                if field in theirs and found.get(key, 0) is not None:
                    assert value(found.get(key, 0)) == value(theirs[field]), (number, key)
                    compared.add(field)
    return compared


if __name__ == "__main__":
    for capture in sys.argv[1:]:
        print(f"{capture}: {len(compare(capture))} fields agree")
