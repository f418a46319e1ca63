/* The specification's names for classes, methods, attributes and statuses. */
#include "base/compiler.h"
#include "wire/mad/mad.h"

#include <endian.h>
#include <infiniband/umad_str.h>

struct name {
    uint16_t code;
    const char *text;
};

static const char unknown[] = "<unknown>";

/* Each ends with a null text. Programs may compare the texts, so they are spelt as libibumad's. */
/* clang-format off */
static const struct name classes[] = {
    {0x01, "Subn"}, {0x81, "Subn"}, {0x03, "SubnAdm"}, {0x04, "Perf"}, {0x05, "BM"},
    {0x06, "DevMgt"}, {0x07, "ComMgt"}, {0x08, "SNMP"}, {0x10, "DevAdm"}, {0x11, "BootMgt"},
    {0x12, "BIS"}, {0x21, "CongestionManagment"}, {0},
};
static const struct name methods[] = {
    {0x01, "Get"}, {0x02, "Set"}, {0x81, "GetResp"}, {0x03, "Send"}, {0x05, "Trap"},
    {0x06, "Report"}, {0x86, "ReportResp"}, {0x07, "TrapRepress"}, {0},
};
static const struct name administration_methods[] = {
    {0x12, "GetTable"}, {0x92, "GetTableResp"}, {0x13, "GetTraceTable"}, {0x14, "GetMulti"},
    {0x94, "GetMultiResp"}, {0x15, "Delete"}, {0x95, "DeleteResp"}, {0},
};
static const struct name statuses[] = {
    {0x04, "Bad Version"}, {0x08, "Method not supported"},
    {0x0c, "Method/Attribute combo not supported"}, {0x1c, "Invalid attribute/modifier field"}, {0},
};
static const struct name administration_statuses[] = {
    {0, "Success"}, {1, "No Resources"}, {2, "Request Invalid"}, {3, "No Records"},
    {4, "Too Many Records"}, {5, "Invalid GID"}, {6, "Insufficient Components"},
    {7, "Request Denied"}, {8, "Priority Suggested"}, {0},
};
static const struct name attributes[] = {
    {0x01, "Class Port Info"}, {0x02, "Notice"}, {0x03, "Inform Info"}, {0},
};
static const struct name subnet_attributes[] = {
    {0x10, "NodeDescription"}, {0x11, "NodeInfo"}, {0x12, "SwitchInfo"}, {0x14, "GUIDInfo"},
    {0x15, "PortInfo"}, {0x16, "P_KeyTable"}, {0x17, "SLtoVLMappingTable"},
    {0x18, "VLArbitrationTable"}, {0x19, "LinearForwardingTable"}, {0x1a, "RandomForwardingTable"},
    {0x1b, "MulticastForwardingTable"}, {0x1c, "LinkSpeedWidthPairsTable"},
    {0x1d, "VendorSpecificMadsTable"}, {0x1e, "HierarchyInfo"}, {0x20, "SMInfo"},
    {0x30, "VendorDiag"}, {0x31, "LedInfo"}, {0x32, "CableInfo"}, {0x33, "PortInfoExtended"}, {0},
};
static const struct name records[] = {
    {0x11, "NodeRecord"}, {0x12, "PortInfoRecord"}, {0x13, "SLtoVLMappingTableRecord"},
    {0x14, "SwitchInfoRecord"}, {0x15, "LinearForwardingTableRecord"},
    {0x16, "RandomForwardingTableRecord"}, {0x17, "MulticastForwardingTableRecord"},
    {0x18, "SMInfoRecord"}, {0x19, "LinkSpeedWidthPairsTableRecord"}, {0x20, "LinkRecord"},
    {0x30, "GuidInfoRecord"}, {0x31, "ServiceRecord"}, {0x32, "CableInfoRecord"},
    {0x33, "P_KeyTableRecord"}, {0x34, "PortInfoExtendedRecord"}, {0x35, "PathRecord"},
    {0x36, "VLArbitrationTableRecord"}, {0x38, "MCMemberRecord"}, {0x39, "TraceRecord"},
    {0x3a, "MultiPathRecord"}, {0x3b, "ServiceAssociationRecord"}, {0x3c, "HierarchyInfoRecord"},
    {0xf3, "InformInfoRecord"}, {0},
};
static const struct name connection_attributes[] = {
    {0x10, "ConnectRequest"}, {0x11, "MsgRcptAck"}, {0x12, "ConnectReject"}, {0x13, "ConnectReply"},
    {0x14, "ReadyToUse"}, {0x15, "DisconnectRequest"}, {0x16, "DisconnectReply"},
    {0x17, "ServiceIDResReq"}, {0x18, "ServiceIDResReqResp"}, {0x19, "LoadAlternatePath"},
    {0x1a, "AlternatePathResponse"}, {0x1b, "SuggestAlternatePath"}, {0x1c, "SuggestPathResponse"},
    {0},
};
/* clang-format on */

static const char *look_up(const struct name *names, uint16_t code, const char *otherwise)
{
    while (names->text != NULL && names->code != code) {
        names++;
    }
    return names->text != NULL ? names->text : otherwise;
}

VB_EXPORT const char *umad_class_str(uint8_t mgmt_class)
{
    const bool application =
        mgmt_class >= UMAD_CLASS_APPLICATION_START && mgmt_class <= UMAD_CLASS_APPLICATION_END;
    const bool vendor =
        mgmt_class >= UMAD_CLASS_VENDOR_RANGE1_START && mgmt_class <= UMAD_CLASS_VENDOR_RANGE2_END;
    return look_up(classes, mgmt_class, application ? "Application" : vendor ? "Vendor" : unknown);
}

VB_EXPORT const char *umad_method_str(uint8_t mgmt_class, uint8_t method)
{
    const char *common = look_up(methods, method, unknown);
    return mgmt_class == UMAD_CLASS_SUBN_ADM ? look_up(administration_methods, method, common)
                                             : common;
}

VB_EXPORT const char *umad_common_mad_status_str(__be16 status)
{
    const uint16_t code = be16toh(status);
    if (code & (UMAD_STATUS_BUSY | UMAD_STATUS_REDIRECT)) {
        return code & UMAD_STATUS_BUSY ? "Busy" : "Redirection required";
    }
    return look_up(statuses, code & UMAD_STATUS_INVALID_FIELD_MASK, "Success");
}

VB_EXPORT const char *umad_sa_mad_status_str(__be16 status)
{
    return look_up(administration_statuses, be16toh(status) >> 8, "Undefined Error");
}

VB_EXPORT const char *umad_attribute_str(uint8_t mgmt_class, __be16 attr_id)
{
    const struct name *own = vb_class_is_subnet(mgmt_class)      ? subnet_attributes
                             : mgmt_class == UMAD_CLASS_SUBN_ADM ? records
                             : mgmt_class == UMAD_CLASS_CM       ? connection_attributes
                                                                 : attributes;
    return look_up(own, be16toh(attr_id), look_up(attributes, be16toh(attr_id), unknown));
}
