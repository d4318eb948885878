<?xml version="1.0" encoding="UTF-8"?>
<!-- UNTESTED ON HARDWARE. Set SerialPort, BaudRate and each PortName to match your system. -->
<PlusConfiguration version="2.1">
  <DataCollection StartupDelaySec="1.0">
    <DeviceSet
      Name="KSTMixer: NDI Aurora with twelve colonoscope sensors (untested on hardware)"
      Description="Sends Sensor1ToTracker (the tip) to Sensor12ToTracker on port 18944." />
    <!-- SerialPort="3" is COM3. Twelve poses at 40 Hz are about 20 kB/s, more than 115200 baud
         can carry. -->
    <Device
      Id="TrackerDevice"
      Type="AuroraTracker"
      SerialPort="3"
      BaudRate="921600"
      AcquisitionRate="40"
      ToolReferenceFrame="Tracker">
      <!-- PortName is 100 x channel + port, both counted from 0. Here six ports each carry
           two 5-DOF sensors, so the system needs at least six ports. -->
      <DataSources>
        <DataSource Type="Tool" Id="Sensor1" PortName="0" />
        <DataSource Type="Tool" Id="Sensor2" PortName="100" />
        <DataSource Type="Tool" Id="Sensor3" PortName="1" />
        <DataSource Type="Tool" Id="Sensor4" PortName="101" />
        <DataSource Type="Tool" Id="Sensor5" PortName="2" />
        <DataSource Type="Tool" Id="Sensor6" PortName="102" />
        <DataSource Type="Tool" Id="Sensor7" PortName="3" />
        <DataSource Type="Tool" Id="Sensor8" PortName="103" />
        <DataSource Type="Tool" Id="Sensor9" PortName="4" />
        <DataSource Type="Tool" Id="Sensor10" PortName="104" />
        <DataSource Type="Tool" Id="Sensor11" PortName="5" />
        <DataSource Type="Tool" Id="Sensor12" PortName="105" />
      </DataSources>
      <OutputChannels>
        <OutputChannel Id="TrackerStream">
          <DataSource Id="Sensor1" />
          <DataSource Id="Sensor2" />
          <DataSource Id="Sensor3" />
          <DataSource Id="Sensor4" />
          <DataSource Id="Sensor5" />
          <DataSource Id="Sensor6" />
          <DataSource Id="Sensor7" />
          <DataSource Id="Sensor8" />
          <DataSource Id="Sensor9" />
          <DataSource Id="Sensor10" />
          <DataSource Id="Sensor11" />
          <DataSource Id="Sensor12" />
        </OutputChannel>
      </OutputChannels>
    </Device>
  </DataCollection>

  <CoordinateDefinitions />

  <!-- With SendValidTransformsOnly off, a lost sensor is marked instead of left out, so that
       KSTMixer need not wait for it. -->
  <PlusOpenIGTLinkServer
    ListeningPort="18944"
    OutputChannelId="TrackerStream"
    SendValidTransformsOnly="FALSE">
    <DefaultClientInfo>
      <MessageTypes>
        <Message Type="TRANSFORM" />
      </MessageTypes>
      <TransformNames>
        <Transform Name="Sensor1ToTracker" />
        <Transform Name="Sensor2ToTracker" />
        <Transform Name="Sensor3ToTracker" />
        <Transform Name="Sensor4ToTracker" />
        <Transform Name="Sensor5ToTracker" />
        <Transform Name="Sensor6ToTracker" />
        <Transform Name="Sensor7ToTracker" />
        <Transform Name="Sensor8ToTracker" />
        <Transform Name="Sensor9ToTracker" />
        <Transform Name="Sensor10ToTracker" />
        <Transform Name="Sensor11ToTracker" />
        <Transform Name="Sensor12ToTracker" />
      </TransformNames>
    </DefaultClientInfo>
  </PlusOpenIGTLinkServer>
</PlusConfiguration>
